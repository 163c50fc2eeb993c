"""Kinds of argument that several commands take."""

from pathlib import Path
from typing import Annotated

import tyro

from stc_geometric.reading import Reading
from stc_geometric.training.settings import Settings

Flag = tyro.conf.FlagCreatePairsOff[bool]
PathArgument = tyro.conf.Positional[Path]
PathArguments = tyro.conf.Positional[list[Path]]
TrainingOptions = Annotated[Settings, tyro.conf.arg(name="")]
ReadingOptions = Annotated[Reading, tyro.conf.arg(name="")]
