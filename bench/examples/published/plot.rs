//! Estimates against measurements, as an SVG.

use std::collections::BTreeSet;
use std::path::Path;

use plotters::prelude::*;

use crate::Result;
use crate::profiled::Compared;

const MICROSECONDS: [f64; 2] = [1.0, 1e7];
const COLOURS: [RGBColor; 3] = [RGBColor(0, 114, 178), RGBColor(213, 94, 0), RGBColor(0, 158, 115)];

pub(crate) fn draw(file: &Path, kernels: &[Compared]) -> Result<()> {
    let area = SVGBackend::new(file, (640, 600)).into_drawing_area();
    area.fill(&WHITE)?;
    let [least, most] = MICROSECONDS;
    let mut chart = ChartBuilder::on(&area)
        .margin(24)
        .x_label_area_size(44)
        .y_label_area_size(72)
        .build_cartesian_2d((least..most).log_scale(), (least..most).log_scale())?;
    let label = |us: &f64| format!("{us:.0}");
    chart
        .configure_mesh()
        .max_light_lines(0)
        .x_desc("measured µs")
        .y_desc("estimated µs")
        .x_label_formatter(&label)
        .y_label_formatter(&label)
        .draw()?;
    for (factor, shade) in [(0.5_f64, 0.3), (1.0, 0.8), (2.0, 0.3)] {
        let ends = [least / factor.min(1.0), most / factor.max(1.0)].map(|us| (us, factor * us));
        chart.draw_series([PathElement::new(ends, BLACK.mix(shade))])?;
    }
    for (card, colour) in
        BTreeSet::from_iter(kernels.iter().map(|it| it.card)).into_iter().zip(COLOURS)
    {
        let own = kernels.iter().filter(|it| it.card == card);
        let dot = |it: &Compared| {
            Circle::new((it.measured_us, it.estimate.estimated_us), 2, colour.mix(0.7).filled())
        };
        chart
            .draw_series(own.map(dot))?
            .label(card)
            .legend(move |at| Circle::new(at, 3, colour.filled()));
    }
    chart
        .configure_series_labels()
        .position(SeriesLabelPosition::UpperLeft)
        .background_style(WHITE)
        .draw()?;
    Ok(area.present()?)
}
