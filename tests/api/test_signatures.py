import inspect

import pytest

import babyagi


@pytest.mark.parametrize("function", [babyagi.BabyAGI, babyagi.execute_task])
def test_signature_is_inspectable_without_the_vector_store_import(function):
    """Mocks and tool wrappers call `inspect.signature`, which evaluates annotations."""
    assert "vectorstore" in inspect.signature(function).parameters
