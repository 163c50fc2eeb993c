"""The models and the rows of both papers' ablation tables, by name."""

from typing import Any

from stc_geometric.models.stcnet import STCNet
from stc_geometric.models.stgcn import STGCN

MODELS: dict[str, type[STCNet] | type[STGCN]] = {"stcnet": STCNet, "stgcn": STGCN}

_NO_CURVES = {"intra": False, "inter": False}

VARIANTS: dict[str, dict[str, dict[str, Any]]] = {
    "stcnet": {
        # Table 2
        "A": {**_NO_CURVES, "dilated": False, "motion": False},
        "B": {**_NO_CURVES, "dilated": False},
        "C": {"inter": False, "aggregation": False, "dilated": False},
        "D": {"intra": False, "aggregation": False, "dilated": False},
        "E": {**_NO_CURVES},
        "F": {"aggregation": False, "dilated": False},
        "G": {"aggregation": False},
        "H": {"dilated": False},
        "I": {},
        # Table 7: rows A, B, E and F. Its baseline, C, D and G are B, H, E and I above.
        "straight-undilated": {"curve": "straight", "dilated": False},
        "include-self-undilated": {"curve": "include_self", "dilated": False},
        "straight": {"curve": "straight"},
        "include-self": {"curve": "include_self"},
        # Table 3
        "kernel3": {"kernel_size": 3},
        "kernel5": {"kernel_size": 5},
        "kernel7": {"kernel_size": 7},
        # Other readings of the paper
        "exact-hops": {"exact_hops": True},
        "frozen-adjacency": {"learn_adjacency": False},
        "k2": {"k": 2},
        "k8": {"k": 8},
    },
    "stgcn": {
        "released": {},
        "paper": {"units": 9},
        # The paper's ablation, in which only the last row has edge importance
        "tcn": {"baseline": "tcn", "units": 9},
        "local": {"baseline": "local", "units": 9},
        **{
            partition.replace("*", "-star"): {"partition": partition, "edge_importance": False, "units": 9}
            for partition in ("uniform", "distance", "distance*", "spatial", "gravity")
        },
        "importance": {"partition": "gravity", "units": 9},
    },
}
