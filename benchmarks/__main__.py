"""Runs every benchmark, each in a process of its own. Arguments, such as --device cuda, go to the models'.

Run: make bench
"""

import subprocess
import sys

for name in ("models", "layers", "loading", "reading", "processing", "commands"):
    print(f"\n## {name}\n", flush=True)
    subprocess.run(
        [sys.executable, "-m", f"benchmarks.{name}", *(sys.argv[1:] if name == "models" else [])], check=True
    )
