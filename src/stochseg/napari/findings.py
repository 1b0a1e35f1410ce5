"""The bottom of the panel: the measurements, and in plain words how far to trust them."""

from qtpy.QtCore import Qt, Signal
from qtpy.QtWidgets import QAbstractItemView, QHeaderView, QTableWidget, QTableWidgetItem, QVBoxLayout, QWidget

from stochseg.napari.messages import Maps, Row
from stochseg.napari.widgets import Words, swatch, tip

_SETTLED = "Converged: independent chains agree, so the maps and intervals have settled."
_UNSETTLED = (
    "Not converged: independent chains do not agree yet, so the maps and intervals may be wrong. "
    "Scribble at the ring, or raise Max sweeps under More options."
)
_UNCORRECTED = "Intervals with * are not corrected for bias, and may be too narrow."


class Findings(QWidget):
    region_chosen = Signal(int)

    def __init__(self) -> None:
        super().__init__()
        self.table = QTableWidget(0, 3)
        self.table.setHorizontalHeaderLabels(["Region", "Estimate", "90% interval"])
        self.table.setToolTip(tip("Choose a row to put that region in the probability layer."))
        self.table.verticalHeader().hide()
        self.table.verticalHeader().setDefaultSectionSize(22)
        self.table.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.table.horizontalHeader().setStretchLastSection(True)
        self.table.setEditTriggers(QAbstractItemView.EditTrigger.NoEditTriggers)
        self.table.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.table.setMinimumHeight(120)
        self.table.cellClicked.connect(lambda row, column: self.region_chosen.emit(self._rows[row].region))
        self.verdict, self.cautions = Words(), Words()
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        for widget in (self.table, self.verdict, self.cautions):
            layout.addWidget(widget, stretch=int(widget is self.table))
        self.present(None, [])

    def present(self, maps: Maps | None, rows: list[Row]) -> None:
        """The first region is mostly the background, so it comes last."""
        self._rows = sorted(rows, key=lambda row: row.region == rows[0].region)
        self.table.setRowCount(len(rows))
        size = "area" if maps is not None and maps.labels.ndim == 2 else "volume"
        names = {"volume": size, "object_volume": f"object {size}"}
        if not any(row.quantity == "intensity_1" for row in rows):
            names["intensity_0"] = "intensity"
        for place, row in enumerate(self._rows):
            quantity = names.get(row.quantity, row.quantity.replace("_", " "))
            unit = row.unit.replace("^2", "²").replace("^3", "³").removesuffix("objects")
            interval = f"{row.low} to {row.high}{'' if row.is_corrected else ' *'}"
            cells = map(QTableWidgetItem, [f"{row.region}  {quantity}", f"{row.mean} {unit}".strip(), interval])
            for column, cell in enumerate(cells):
                if column:
                    cell.setTextAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
                else:
                    cell.setIcon(swatch(row.region))
                self.table.setItem(place, column, cell)
        notes = [] if maps is None else [_SETTLED if maps.converged else _UNSETTLED]
        notes += [] if all(row.is_corrected for row in rows) else [_UNCORRECTED]
        self.verdict.say(" ".join(notes), maps is not None and not maps.converged)
        self.verdict.setToolTip(tip(maps.diagnostics if maps else ""))
        self.cautions.say("\n".join(maps.cautions) if maps else "", is_alarming=True)
