//! How a hang's time grows, from the times of shorter and shorter versions of it.

use std::time::Duration;

/// Fewer points, or times closer together than this factor, fit any law.
const FEWEST_POINTS: usize = 3;
const LEAST_SPREAD: f64 = 4.0;
const POINTS_TO_GO_BY: usize = 4;
/// No algorithm in LLVM is of this degree.
const LEAST_EXPONENTIAL_POWER: f64 = 5.5;
const LEAST_DOUBTFUL_POWER: f64 = 4.5;
/// Where whole links are cut, the code grows with at least this power of the length.
const WHOLE_LINKS: f64 = 0.7;

#[derive(Clone, Debug, PartialEq)]
pub struct Growth {
    pub law: Law,
    /// The versions that the law is fitted to.
    pub points: Vec<Sample>,
    /// The constant that their length is the value of. With none, it is that of a chain.
    pub number: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Law {
    /// Every smaller version that was run on either ended at once or never.
    Endless,
    /// None was seen to end slowly, but the search stopped before it had tried them all.
    Unknown,
    /// Smaller versions end, but too few were timed.
    Finite,
    Power(f64),
    Exponential,
}

/// One timed version.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sample {
    /// How much of the chain is left, in any unit.
    pub length: u64,
    pub instructions: usize,
    pub cpu: Duration,
}

impl Growth {
    pub(super) fn of(law: Law) -> Growth {
        Growth { law, points: Vec::new(), number: None }
    }

    /// Orders the findings from several chains. One whose cuts leave most instructions in place
    /// takes out only part of each link, which follows another law than the whole.
    pub(super) fn merit(&self) -> (bool, usize) {
        let (Some(short), Some(long), true) =
            (self.points.first(), self.points.last(), self.law != Law::Finite)
        else {
            return (false, self.points.len());
        };
        let code = (long.instructions as f64 / short.instructions as f64).ln();
        let length = (long.length as f64 / short.length as f64).ln();
        (true, usize::from(code >= length * WHOLE_LINKS))
    }

    /// Takes the versions of one chain that were slow enough for the hang to be most of their time.
    /// One that was `stopped` can only show that the growth is steep.
    pub(super) fn fit(samples: &[Sample], stopped: Option<Sample>) -> Growth {
        let mut points = samples.to_vec();
        points.sort_by_key(|it| (it.instructions, it.length));
        let is_one_size = points.iter().all(|it| it.instructions == points[0].instructions);
        points.dedup_by_key(|it| if is_one_size { it.length } else { it.instructions as u64 });
        let law = match (law(&points), law(&[&points[..], stopped.as_slice()].concat())) {
            (Law::Finite, Law::Exponential) => Law::Exponential,
            (law, _) => law,
        };
        Growth { law, points, number: None }
    }
}

/// By the law that the slowest samples follow, if they follow any.
pub(super) fn length_that_takes(samples: &[Sample], time: Duration) -> Option<u64> {
    let mut points = samples.to_vec();
    points.sort_by_key(|it| it.length);
    points.dedup_by_key(|it| it.length);
    let points = &points[points.len().saturating_sub(POINTS_TO_GO_BY)..];
    let (quickest, slowest) = (points.first()?, points.last()?);
    let is_ordered = points.array_windows().all(|[short, long]| long.cpu * 5 / 4 >= short.cpu);
    (is_ordered && slowest.cpu >= quickest.cpu * 3 / 2).then_some(())?;
    let slope_over = |scale| slope(&logs_over(points, scale));
    let (from, rise) = (slowest.length as f64, time.div_duration_f64(slowest.cpu).ln());
    let length = match slope_over(f64::ln) {
        LEAST_EXPONENTIAL_POWER.. => from + rise / slope_over(|it| it),
        power => from * (rise / power).exp(),
    };
    Some(length.ceil() as u64)
}

fn law(points: &[Sample]) -> Law {
    let times = || points.iter().map(|it| it.cpu.as_secs_f64());
    let spread = times().fold(0.0, f64::max) / times().fold(f64::INFINITY, f64::min);
    // Where a longer version is much quicker, the time follows something else.
    let is_ordered = points.array_windows().all(|[short, long]| long.cpu * 3 / 2 >= short.cpu);
    match slope(&logs_over(points, f64::ln)) {
        _ if points.len() < FEWEST_POINTS || spread < LEAST_SPREAD => Law::Finite,
        LEAST_EXPONENTIAL_POWER.. => Law::Exponential,
        // Over short lengths an exponential has a low slope too, but it bends upwards.
        LEAST_DOUBTFUL_POWER.. if misfit(points, |it| it) < misfit(points, f64::ln) => {
            Law::Exponential
        }
        power @ 0.5.. if is_ordered => Law::Power(power),
        _ => Law::Finite,
    }
}

/// How far the logarithms of the times are from a line, over this function of the length.
fn misfit(points: &[Sample], scale: fn(f64) -> f64) -> f64 {
    let points = logs_over(points, scale);
    let slope = slope(&points);
    let offsets = || points.iter().map(|(x, y)| y - slope * x);
    let mean = offsets().sum::<f64>() / points.len() as f64;
    offsets().map(|it| (it - mean).powi(2)).sum()
}

fn logs_over(points: &[Sample], scale: fn(f64) -> f64) -> Vec<(f64, f64)> {
    points.iter().map(|it| (scale(it.length as f64), it.cpu.as_secs_f64().ln())).collect()
}

/// By least squares.
fn slope(points: &[(f64, f64)]) -> f64 {
    let mean =
        |of: &dyn Fn(&(f64, f64)) -> f64| points.iter().map(of).sum::<f64>() / points.len() as f64;
    let (x, y) = (mean(&|it| it.0), mean(&|it| it.1));
    mean(&|it| (it.0 - x) * (it.1 - y)) / mean(&|it| (it.0 - x).powi(2))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_law_of_whole_links_is_worth_most() {
        let merit = |sizes: &[usize]| {
            let sample = |(&instructions, length): (&usize, u64)| Sample {
                length,
                instructions,
                cpu: Duration::from_millis(length.pow(3)),
            };
            Growth::fit(&Vec::from_iter(sizes.iter().zip([10, 20, 40]).map(sample)), None).merit()
        };
        assert!(merit(&[55, 105, 205]) > merit(&[600, 650, 750]));
        assert!(merit(&[600, 650, 750]) > merit(&[55, 105]));
    }

    #[test]
    fn a_length_is_foretold_by_a_power_or_an_exponential_but_not_by_noise() {
        let length = |points: &[(u64, u64)]| {
            let sample = |&(length, millis): &(u64, u64)| Sample {
                length,
                instructions: 0,
                cpu: Duration::from_millis(millis),
            };
            let time = Duration::from_millis(6300);
            length_that_takes(&Vec::from_iter(points.iter().map(sample)), time)
        };
        assert_eq!(length(&[(10, 100), (20, 800)]), Some(40));
        assert_eq!(length(&[(20, 50), (21, 100), (22, 200)]), Some(27));
        assert_eq!(length(&[(10, 100), (20, 110)]), None);
        assert_eq!(length(&[(10, 100), (15, 900), (20, 300)]), None);
    }

    #[test]
    fn names_a_law_only_from_enough_points() {
        let law = |points: &[(u64, u64)]| {
            let sample = |&(length, millis): &(u64, u64)| Sample {
                length,
                instructions: length as usize,
                cpu: Duration::from_millis(millis),
            };
            match Growth::fit(&points.iter().map(sample).collect::<Vec<_>>(), None).law {
                Law::Power(power) => Law::Power(power.round()),
                law => law,
            }
        };
        assert_eq!(law(&[(70, 110), (100, 370), (140, 1070)]), Law::Power(3.0));
        assert_eq!(law(&[(100, 100), (200, 410), (400, 1550)]), Law::Power(2.0));
        assert_eq!(law(&[(9, 120), (10, 410), (11, 1400)]), Law::Exponential);
        assert_eq!(law(&[(5, 32), (7, 128), (9, 512), (11, 2048)]), Law::Exponential);
        assert_eq!(law(&[(10, 100), (15, 759), (20, 3200), (25, 9766)]), Law::Power(5.0));
        assert_eq!(law(&[(70, 110), (140, 1070)]), Law::Finite);
        assert_eq!(law(&[(70, 110), (72, 150), (74, 200)]), Law::Finite);
        assert_eq!(law(&[(17, 310), (18, 380), (19, 1970), (20, 1130), (21, 690)]), Law::Finite);
        assert_eq!(law(&[]), Law::Finite);
    }
}
