//! How long to wait before a request is tried again, and when to stop trying.

use std::time::{Duration, SystemTime};

use reqwest::header::HeaderMap;

const MOST_RETRIES: u32 = 3;
const FIRST_PAUSE: Duration = Duration::from_millis(500);
/// Limits are counted by the minute, so these pauses add up to over two.
const MOST_RATE_LIMITS: u32 = 6;
const FIRST_RATE_PAUSE: Duration = Duration::from_secs(2);
const LONGEST_PAUSE: Duration = Duration::from_secs(120);

#[derive(Default)]
pub(crate) struct Patience {
    failures: u32,
    rate_limits: u32,
}

impl Patience {
    /// `None` once it has run out.
    pub(crate) fn pause(
        &mut self,
        is_rate_limit: bool,
        requested: Option<Duration>,
    ) -> Option<Duration> {
        let (count, most, first) = match is_rate_limit {
            true => (&mut self.rate_limits, MOST_RATE_LIMITS, FIRST_RATE_PAUSE),
            false => (&mut self.failures, MOST_RETRIES, FIRST_PAUSE),
        };
        let own = first * 2u32.pow(*count);
        *count += 1;
        (*count <= most).then(|| requested.unwrap_or(own).min(LONGEST_PAUSE))
    }
}

pub(crate) fn requested_pause(headers: &HeaderMap, body: &str) -> Option<Duration> {
    let header = |name: &str| Some(headers.get(name)?.to_str().ok()?.trim());
    let seconds = |text: &str| Duration::try_from_secs_f64(text.parse().ok()?).ok();
    let until = |date: &str| {
        let then = httpdate::parse_http_date(date).ok()?;
        Some(then.duration_since(SystemTime::now()).unwrap_or_default())
    };
    // Gemini's is in the body, as in `"retryDelay": "37s"`.
    let in_body =
        || seconds(body.split_once("\"retryDelay\"")?.1.split('"').nth(1)?.strip_suffix('s')?);
    let after = header("retry-after");
    (header("retry-after-ms").and_then(seconds).map(|it| it / 1000))
        .or_else(|| after.and_then(seconds))
        .or_else(|| after.and_then(until))
        .or_else(in_body)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limit_by_the_minute_is_outlasted_and_other_failures_are_not_dwelt_on() {
        let total = |is_rate_limit| {
            let mut patience = Patience::default();
            std::iter::from_fn(|| patience.pause(is_rate_limit, None)).sum::<Duration>().as_secs()
        };
        assert_eq!([total(true), total(false)], [126, 3]);
    }

    #[test]
    fn a_pause_may_be_seconds_a_date_or_in_the_body() {
        let pause = |value: &str, body| {
            let headers =
                HeaderMap::from_iter([("retry-after".parse().unwrap(), value.parse().unwrap())]);
            requested_pause(&headers, body).map(|it| it.as_secs())
        };
        let date = httpdate::fmt_http_date(SystemTime::now() + Duration::from_secs(3600));
        assert_eq!(pause("7", ""), Some(7));
        assert!(pause(&date, "").is_some_and(|seconds| (3000..=3600).contains(&seconds)));
        assert_eq!(
            pause("soon", r#"[{"error": {"details": [{"retryDelay": "37.5s"}]}}]"#),
            Some(37)
        );
        assert_eq!(pause("-1", ""), None);
    }
}
