//! Durations and sizes as users write them.

use std::time::Duration;

/// A year: longer than any run, and safe to multiply.
const LONGEST: Duration = Duration::from_secs(365 * 24 * 60 * 60);

/// A bare number is seconds.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    let parsed = match text.parse::<f64>() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => humantime::parse_duration(text).ok(),
    };
    let usable = parsed.filter(|time| !time.is_zero() && *time <= LONGEST);
    usable.ok_or_else(|| "give a time above zero and under a year, such as 10, 500ms or 2m".into())
}

/// A bare number is bytes, and `K`, `M` and `G` are powers of 1024.
pub fn parse_size(text: &str) -> Result<u64, String> {
    let parsed = parse_size::Config::new().with_binary().parse_size(text);
    parsed.map_err(|_| "give a size such as 512M or 4G".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_and_sizes() {
        let millis = |text| parse_duration(text).ok().map(|time| time.as_millis());
        let good = [Some(10_000), Some(1500), Some(500), Some(120_000)];
        assert_eq!(["10", "1.5", "500ms", "2m"].map(millis), good);
        assert_eq!(["0", "-1", "nan", "1e30", "soon", ""].map(millis), [None; 6]);
        assert_eq!(parse_size("512M"), Ok(512 << 20));
        assert!(parse_size("lots").is_err());
    }
}
