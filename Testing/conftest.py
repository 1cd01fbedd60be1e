_LONGEST_FILES = (
    *("test_logic", "test_brain_shift", "test_register", "test_real_scans", "test_devices", "test_series"),
    *("test_cohort", "test_review_views", "test_quality", "test_sliding", "test_cores", "test_training", "test_docs"),
    *("test_any_scan", "test_panel", "test_packaging", "test_decision", "test_series_panel", "test_evaluate"),
    *("test_commands", "test_linear_models", "test_real_pair", "test_specimens"),
)


def pytest_collection_modifyitems(items):
    """Each process takes whole files. The long ones go first, so that none is left to finish one alone."""
    places = {name: place for place, name in enumerate(_LONGEST_FILES)}
    items.sort(key=lambda item: places.get(item.path.stem, len(places)))
