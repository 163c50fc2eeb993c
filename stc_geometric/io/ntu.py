from stc_geometric.io.formats.ntu import select_actors as select_actors
from stc_geometric.io.reader import read_bytes


def parse_ntu(content, name):
    return read_bytes(name, content)
