"""A benchmark for learning classifiers from crowd labels.

The names exported here are the public interface; every submodule is private. They load on first
use, so that reading results or asking for help never waits for torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from crowdbench.annotations import Annotations as Annotations
    from crowdbench.annotator_table import AnnotatorTable as AnnotatorTable
    from crowdbench.backbones import Backbone as Backbone
    from crowdbench.batches import Batch as Batch
    from crowdbench.check.suite import Verdict as Verdict
    from crowdbench.check.suite import check_method as check_method
    from crowdbench.consensus import dawid_skene as dawid_skene
    from crowdbench.data.own import FileDataset as FileDataset
    from crowdbench.data.readers import Crowd as Crowd
    from crowdbench.data.readers import read_crowd as read_crowd
    from crowdbench.data.source import Dataset as Dataset
    from crowdbench.data.source import DatasetSource as DatasetSource
    from crowdbench.errors import InputError as InputError
    from crowdbench.labels import aggregate as aggregate
    from crowdbench.labels import inspect_crowd as inspect_crowd
    from crowdbench.method import CrowdMethod as CrowdMethod
    from crowdbench.method import LossMethod as LossMethod
    from crowdbench.method import MethodConfig as MethodConfig
    from crowdbench.model.estimator import CrowdClassifier as CrowdClassifier
    from crowdbench.optimizers import Optimizer as Optimizer
    from crowdbench.report.page import write_report as write_report
    from crowdbench.report.tables import make_table as make_table
    from crowdbench.run.execution import Execution as Execution
    from crowdbench.run.grid import Grid as Grid
    from crowdbench.run.runner import run_grid as run_grid
    from crowdbench.run.sweep import run_sweep as run_sweep
    from crowdbench.run.tuning import tune as tune
    from crowdbench.search import Search as Search
    from crowdbench.settings import DataSettings as DataSettings
    from crowdbench.store import Result as Result
    from crowdbench.store import load_results as load_results
    from crowdbench.task import Task as Task

__version__ = "0.1.0"

_EXPORTS = {
    "Annotations": "annotations",
    "AnnotatorTable": "annotator_table",
    "Backbone": "backbones",
    "Batch": "batches",
    "Crowd": "data.readers",
    "CrowdClassifier": "model.estimator",
    "CrowdMethod": "method",
    "DataSettings": "settings",
    "Dataset": "data.source",
    "DatasetSource": "data.source",
    "Execution": "run.execution",
    "FileDataset": "data.own",
    "Grid": "run.grid",
    "InputError": "errors",
    "LossMethod": "method",
    "MethodConfig": "method",
    "Optimizer": "optimizers",
    "Result": "store",
    "Search": "search",
    "Task": "task",
    "Verdict": "check.suite",
    "aggregate": "labels",
    "check_method": "check.suite",
    "dawid_skene": "consensus",
    "inspect_crowd": "labels",
    "load_results": "store",
    "make_table": "report.tables",
    "read_crowd": "data.readers",
    "run_grid": "run.runner",
    "run_sweep": "run.sweep",
    "tune": "run.tuning",
    "write_report": "report.page",
}
__all__ = list(_EXPORTS)

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _EXPORTS:
            raise AttributeError(f"module 'crowdbench' has no attribute {name!r}")
        return getattr(import_module(f"crowdbench.{_EXPORTS[name]}"), name)
