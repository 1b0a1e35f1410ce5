"""The measurements of regions and of objects, and in plain words how far to trust them."""

from collections.abc import Sequence

from qtpy.QtCore import Qt, Signal
from qtpy.QtWidgets import QAbstractItemView, QHeaderView, QTableWidget, QTableWidgetItem, QTabWidget, QWidget

from stochseg.napari.display import region_colour
from stochseg.napari.messages import ObjectRow, RegionRow, ResultMaps
from stochseg.napari.runs import ShownRun
from stochseg.napari.widgets import WrappedLabel, column, swatch, tip

_UNSETTLED = (
    "Not converged: independent chains do not agree yet, so the maps and intervals may be wrong. "
    "Scribble at the ring, or raise Max sweeps under More options."
)
_UNCORRECTED = "* Not corrected for bias."


class RowTable(QTableWidget):
    """Each row begins with its region's colour."""

    chosen = Signal(object)

    def __init__(self, hint: str) -> None:
        super().__init__(minimumHeight=115, toolTip=tip(hint))
        self.rows: Sequence[RegionRow | ObjectRow] = []
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(22)
        self.horizontalHeader().setStretchLastSection(True)
        self.setEditTriggers(QAbstractItemView.EditTrigger.NoEditTriggers)
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        self.cellClicked.connect(lambda row, _: self.chosen.emit(self.rows[row]))

    def fill(self, headings: list[str], rows: Sequence[RegionRow | ObjectRow], maps: ResultMaps | None) -> None:
        self.rows = rows
        self.setRowCount(len(rows))
        self.setColumnCount(len(headings))
        self.setHorizontalHeaderLabels(headings)
        for place, row in enumerate(rows):
            first, *others = map(QTableWidgetItem, row.cells)
            if maps:
                first.setIcon(swatch(region_colour(row.region, maps.ids, maps.background)))
            for cell in others:
                cell.setTextAlignment(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
            for number, cell in enumerate([first, *others]):
                self.setItem(place, number, cell)
        self.horizontalHeader().resizeSections(QHeaderView.ResizeMode.ResizeToContents)


class MeasurementTabs(QTabWidget):
    def __init__(self, object_options: QWidget) -> None:
        super().__init__()
        self.regions = RowTable("Choose a row to see where its doubt comes from.")
        self.objects = RowTable("With 90% intervals in brackets. Choose a row to go to that object.")
        self.budget, self.cautions, self._more_objects = WrappedLabel(), WrappedLabel(), WrappedLabel()
        self.addTab(column(self.regions, self.budget, stretch=self.regions), "Regions")
        self.addTab(column(self.objects, self._more_objects, object_options, stretch=self.objects), "Objects")
        self.regions.chosen.connect(self._explain)
        self.present(None)

    @property
    def shows_objects(self) -> bool:
        return self.currentIndex() == 1

    def present(self, run: ShownRun | None) -> None:
        """The background comes last."""
        maps, tables = (run.maps, run.tables) if run else (None, None)
        rows = run.audited + tables.regions if run and tables else []
        rows.sort(key=lambda row: maps is not None and row.region == maps.background)
        rows = [row._replace(cells=(f"{row.region}  {row.cells[0]}", *row.cells[1:])) for row in rows]
        self.regions.fill(["Region", "Estimate", "90% interval"], rows, maps)
        self.objects.fill(*((tables.object_headings, tables.objects) if tables else ([], [])), maps)
        is_cut_short = tables is not None and tables.object_labels.max() > len(tables.objects)
        self._more_objects.say("These are the first objects. Save writes all to objects.csv." * bool(is_cut_short))
        self._explain(rows[0] if rows else None)
        self.cautions.say("\n".join([*maps.cautions, *[_UNSETTLED] * (not maps.converged)] if maps else []), True)
        self.tabBar().setToolTip(tip(maps.diagnostics if maps else ""))

    def _explain(self, row: RegionRow | None) -> None:
        words = (
            [f"{row.cells[0].partition('  ')[2]} of region {row.region}. {row.budget}"] if row and row.budget else []
        )
        self.budget.say(" ".join(words + [_UNCORRECTED] * any("*" in each.cells[-1] for each in self.regions.rows)))
