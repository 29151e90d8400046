//! Says where in a buffer the wrong elements lie, which often names the bug.

/// The share of a region that must be wrong to call it so; a few results are right by chance.
const FILLED_SHARE: f64 = 0.9;

/// `wrong` ascend, among `total` elements. `widths` may be lengths of rows.
pub(super) fn describe(wrong: &[usize], total: usize, widths: &[usize]) -> Option<String> {
    let (&first, &last) = wrong.first().zip(wrong.last())?;
    let fills = |region: usize| wrong.len() as f64 >= FILLED_SHARE * region as f64;
    if fills(total) {
        return None;
    }
    let widths =
        widths.iter().filter(|&&width| width > 1 && width < total && total.is_multiple_of(width));
    let rectangle = |&width: &usize| {
        let columns = wrong.iter().map(|index| index % width);
        let (rows, columns) =
            ((first / width, last / width), (columns.clone().min()?, columns.max()?));
        let spans = [span("row", rows, total / width), span("column", columns, width)];
        let words = spans.into_iter().flatten().collect::<Vec<_>>().join(" and ");
        (wrong.len() > 1 && fills((rows.1 - rows.0 + 1) * (columns.1 - columns.0 + 1)))
            .then(|| format!("{words}, with {width} to a row"))
    };
    let edges = |&width: &usize| {
        let height = total / width;
        [4, 8, 16, 32, 64, 128].into_iter().find_map(|tile| {
            let (rows, columns) = (height / tile * tile, width / tile * tile);
            let is_inside = |index: &usize| index / width < rows && index % width < columns;
            (fills(total - rows * columns) && !wrong.iter().any(is_inside)).then(|| {
                format!("every partial {tile} × {tile} tile at the edges, with {width} to a row")
            })
        })
    };
    let stretch = || span("element", (first, last), total).filter(|_| fills(last - first + 1));
    let period = || {
        let stride = wrong.iter().fold(0, |stride, index| gcd(stride, index - first));
        (wrong.len() > 3 && stride > 1)
            .then(|| format!("only where the index % {stride} is {}", first % stride))
    };
    let in_rows = widths.clone().find_map(rectangle).or_else(|| widths.clone().find_map(edges));
    in_rows.or_else(stretch).or_else(period).or_else(|| Some(format!("from {first} to {last}")))
}

/// `None` for all of them.
fn span(unit: &str, (first, last): (usize, usize), total: usize) -> Option<String> {
    let count = last - first + 1;
    let some = if count == 1 { unit.to_owned() } else { format!("{count} {unit}s") };
    Some(match (first == 0, last + 1 == total) {
        (true, true) => return None,
        (true, false) => format!("the first {some}"),
        (false, true) => format!("the last {some}"),
        _ if count == 1 => format!("{unit} {first}"),
        _ => format!("{unit}s {first} to {last}"),
    })
}

pub(crate) fn gcd(a: usize, b: usize) -> usize {
    if b == 0 { a } else { gcd(b, a % b) }
}

#[cfg(test)]
mod tests {
    fn pattern(is_wrong: fn(usize, usize) -> bool) -> String {
        let wrong: Vec<usize> =
            (0..37 * 50).filter(|index| is_wrong(index / 50, index % 50)).collect();
        super::describe(&wrong, 37 * 50, &[37, 9, 50]).unwrap_or_default()
    }

    #[test]
    fn names_the_usual_shapes() {
        assert_eq!(pattern(|row, _| row == 36), "the last row, with 50 to a row");
        assert_eq!(pattern(|_, column| column >= 48), "the last 2 columns, with 50 to a row");
        assert_eq!(
            pattern(|row, column| row < 4 && column == 7),
            "the first 4 rows and column 7, with 50 to a row"
        );
        assert_eq!(
            pattern(|row, column| row >= 32 || column >= 32),
            "every partial 32 × 32 tile at the edges, with 50 to a row"
        );
        assert_eq!(
            pattern(|row, column| (50 * row + column) % 4 == 3),
            "only where the index % 4 is 3"
        );
        assert_eq!(pattern(|row, column| (row, column) == (36, 49)), "the last element");
        assert_eq!(pattern(|_, _| true), "");
    }
}
