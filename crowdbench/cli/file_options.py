"""The flags that name a user's own data."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from crowdbench.data.source import DatasetSource


@dataclass(frozen=True)
class FileOptions:
    def source(self) -> "DatasetSource | None":
        return None
