"""Skeleton-based action recognition for PyTorch Geometric: STC-Net and ST-GCN."""

import lazy_loader

# Names load on first use, so that `stc --help` does not wait for torch. __init__.pyi lists them.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
