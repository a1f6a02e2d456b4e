from graphlib import TopologicalSorter

import grimp


def test_no_modules_import_each_other_in_a_circle():
    """Imports inside functions count, and so do those made only for types. A `CycleError` lists the circle."""
    graph = grimp.build_graph("emberline", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    order = list(TopologicalSorter(imports).static_order())
    assert order.index("emberline.records.batch") < order.index("emberline.api.rdd")
