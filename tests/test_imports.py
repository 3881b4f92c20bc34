import re
from graphlib import TopologicalSorter

import grimp

from tests.support import ROOT


def test_no_module_imports_itself_by_any_way():
    graph = grimp.build_graph("demarcate", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    order = list(TopologicalSorter(imports).static_order())  # raises on a cycle, and names it
    assert order.index("demarcate.splitting.steps") < order.index("demarcate.api")


def test_no_test_imports_the_benchmarks():
    importing = re.compile(r"^\s*(from|import) benchmarks\b", re.MULTILINE)
    files = (ROOT / "tests").rglob("*.py")
    assert [file.name for file in files if importing.search(file.read_text("utf-8"))] == []
