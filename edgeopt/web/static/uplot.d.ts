// The box serves uplot.js from an installed package: see web/library.py.
import uPlot from "uplot";

export default uPlot;
