"""Training and evaluating runs, alone, in ensembles or across folds."""

import lazy_loader

# Names load on first use, so that the command line can read Settings without torch. __init__.pyi lists them.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
