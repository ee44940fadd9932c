import ast
from pathlib import Path

import rxrule
from rxrule.kernels.cache import SOURCES


def test_every_kernel_is_declared_in_the_folder_whose_hash_names_the_cache():
    """A kernel anywhere else would be loaded from the cache after its source had changed."""
    compiling = set()
    for path in Path(rxrule.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                parent = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                if any((parent + name.name).startswith(("numba", "rxrule.kernels.compiling")) for name in node.names):
                    compiling.add(path)
    assert SOURCES / "boosting.py" in compiling
    assert [path for path in compiling if not path.is_relative_to(SOURCES)] == []
