// A BokehJS figure in the page's look. Titles and legends are the page's own, so Bokeh never sees a user's text.

const COLOURS = ["#2563c9", "#e8710a", "#15926b", "#c2378a", "#7a56d1", "#0e9db5", "#a07a12", "#64748b"];
const BOUND_COLOUR = "#d0342c";
const RIGHT_BORDER = 14;

function colourOf(index) {
  return COLOURS[index] ?? `hsl(${(index * 137) % 360}, 55%, 45%)`;
}

function swatch(colour) {
  return el("span.swatch", { style: `background: ${colour}` });
}

/** Tick labels that are shorter than Bokeh's own, so that every plot's axis has the same width. */
function tickLabels(unit) {
  const doFormat = (ticks) => {
    const noise = 1e-9 * Math.abs(ticks[1] - ticks[0]);
    return ticks.map((tick) => amount(Math.abs(tick) < noise ? 0 : tick, unit, 10));
  };
  return Object.assign(new Bokeh.BasicTickFormatter(), { doFormat });
}

class Chart {
  /** `glass` lies exactly over the plotted area, for the pointer and for marks that need no repaint. */
  constructor(options = {}, xUnit = "") {
    this.glass = el(".glass", { style: `right: ${RIGHT_BORDER}px` });
    this.element = el(".chart", {}, this.glass);
    const range = () => new Bokeh.Range1d({ start: 1, end: 2 });
    const figure = Bokeh.Plotting.figure({
      sizing_mode: "stretch_both", x_range: range(), y_range: range(), tools: [], toolbar_location: null,
      min_border_left: 62, min_border_right: RIGHT_BORDER, min_border_top: 6, min_border_bottom: 0,
      outline_line_color: null, background_fill_color: "#fafbfc", ...options,
    });
    for (const axis of [...figure.xaxes, ...figure.yaxes]) {
      axis.setv({
        axis_line_color: null, major_tick_line_color: null, minor_tick_line_color: null, major_label_standoff: 2,
        major_label_text_font: "system-ui", major_label_text_font_size: "11px", major_label_text_color: "#667080",
      });
    }
    figure.xaxes[0].formatter = tickLabels(xUnit);
    figure.yaxes[0].formatter = tickLabels("");
    for (const grid of figure.center) grid.grid_line_color = "#e7eaee";
    figure.yaxes[0].ticker.desired_num_ticks = 3;
    figure.xaxes[0].ticker.desired_num_ticks = 8;
    for (const side of ["width", "height"]) {
      const property = figure.properties[`inner_${side}`];
      property.change.connect(() => (this.glass.style[side] = `${property.get_value()}px`));
    }
    this.figure = figure;
  }

  /** Adds a glyph whose `fields` come from data. Returns the function that replaces that data by a list of rows. */
  layer(glyph, fields, look) {
    const columns = (rows) => Object.fromEntries(fields.map((field) => [field, rows.map((row) => row[field])]));
    const source = new Bokeh.ColumnDataSource({ data: columns([]) });
    this.figure[glyph]({ source, ...Object.fromEntries(fields.map((field) => [field, { field }])), ...look });
    return (rows) => {
      if (rows.length || source.get_length()) source.data = columns(rows);
    };
  }

  /** Draws the figure. The element must be in the document by then. */
  async show() {
    this.view = await Bokeh.Plotting.show(this.figure, this.element);
  }

  setRange(axis, start, end) {
    this.figure[`${axis}_range`].setv({ start, end });
  }

  remove() {
    this.view?.remove();
  }
}

/** A range with a margin around the values, also where there are none or all are the same. */
function padded(low, high, share = 0.08) {
  if (!(low <= high)) return [-1, 1];
  const margin = high - low > 1e-7 * Math.abs(high) ? share * (high - low) : Math.abs(high) / 10 || 1;
  return [low - margin, high + margin];
}
