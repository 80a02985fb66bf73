from pathlib import Path

import nbformat
from nbclient import NotebookClient

from tests.loop.reply_scripts import DONE_PLAN, echo_task, make_plan, script_by_role

ROOT = Path(__file__).parents[1]


def test_the_example_notebook_runs_in_a_real_kernel(model):
    plans = [make_plan("Price Ecodan", "Price aroTHERM"), make_plan("Rate all three"), DONE_PLAN]
    model.responder = script_by_role(plan=plans, order={"order": [2, 1]}, execute=echo_task)
    notebook = NotebookClient(nbformat.read(ROOT / "examples/chains.ipynb", as_version=4), timeout=60).execute()
    _, creation_output, prioritization_output, execution_output, report, summary = (
        str(cell.outputs) for cell in notebook.cells if "outputs" in cell
    )
    assert (
        "['Price Ecodan', 'Price aroTHERM']" in creation_output
        and "['Price aroTHERM', 'Price Ecodan']" in prioritization_output
    )
    assert "Did Price aroTHERM" in execution_output and "Did Rate all three" in report and "objective_met" in summary
