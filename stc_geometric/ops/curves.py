from stc_geometric.ops.plain import attend, follow, nearest_joints, pool_curves, score_steps, walk  # noqa: F401
