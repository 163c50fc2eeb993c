from stc_geometric.recipes import Recipe as Recipe
