//! Finds the size at which something changes.

/// The last value from `holds` on for which `is_same` is true, given that it is false at `fails`.
/// `is_same` gets the last value known to hold, and the one to try.
pub(super) fn last_same<E>(
    (mut holds, mut fails): (i64, i64),
    mut is_same: impl FnMut(i64, i64) -> Result<bool, E>,
) -> Result<i64, E> {
    while fails - holds > 1 {
        let middle = holds.midpoint(fails);
        if is_same(holds, middle)? {
            holds = middle;
        } else {
            fails = middle;
        }
    }
    Ok(holds)
}

/// The same where no failing value is known: it doubles `holds`, which must be positive, up to `most`.
pub(super) fn last_same_below<E>(
    (mut holds, most): (i64, i64),
    mut is_same: impl FnMut(i64, i64) -> Result<bool, E>,
) -> Result<Option<i64>, E> {
    while holds < most {
        let next = most.min(2 * holds);
        if !is_same(holds, next)? {
            return last_same((holds, next), is_same).map(Some);
        }
        holds = next;
    }
    Ok(None)
}

#[cfg(test)]
mod tests {
    use std::convert::Infallible;

    use super::*;

    #[test]
    fn every_step_is_found_exactly_unless_it_lies_past_the_limit() {
        for step in 4..2000 {
            let Ok(last) = last_same_below((3, 1540), |_, size| Ok::<_, Infallible>(size < step));
            assert_eq!(last, (step <= 1540).then_some(step - 1));
        }
    }
}
