from stc_geometric.io.tables.joints import MAX_SCORE as MAX_SCORE
from stc_geometric.io.tables.joints import split_score as split_score
