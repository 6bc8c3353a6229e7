//! `chaos-test estimate`: what retries cost, in exact decimals.

use std::fmt;
use std::str::FromStr;

use serde_json::Value;

use super::output::say_json;
use super::status::Status;

const ASSUMPTION: &str =
    "Every call is retried that many times, and every attempt is billed at the full price.";
/// Far below any price, and small enough that a power of ten fits a `u128`.
const MOST_DECIMALS: u32 = 30;

#[derive(clap::Args)]
pub(super) struct Args {
    /// A name for this estimate; no file is opened
    label: String,
    /// The fault that causes the retries (see `chaos-test faults`)
    #[arg(long, value_name = "NAME", value_parser = super::faults::known)]
    fault: String,
    /// Retries of each call
    #[arg(long, value_name = "N", default_value_t = 3, allow_negative_numbers = true)]
    retries: u64,
    /// Calls in a run with no faults
    #[arg(long, value_name = "N", default_value_t = 1, allow_negative_numbers = true)]
    calls: u64,
    /// The price of one attempt
    #[arg(long, value_name = "USD", allow_hyphen_values = true)]
    cost_per_call_usd: Dollars,
}

pub(super) fn run(args: Args) -> Status {
    let Args { label, fault, retries, calls, cost_per_call_usd } = args;
    let amounts = cost_per_call_usd.times(calls.into()).and_then(|baseline| {
        Some([baseline, baseline.times(retries.into())?, baseline.times(u128::from(retries) + 1)?])
    });
    let Some([baseline, extra, total]) = amounts else {
        return Status::Invalid.because("the total is too large to work out exactly");
    };
    // Amounts are written as they are, since a JSON library would pass them through a float.
    let fields: [(&str, &dyn fmt::Display); 8] = [
        ("scenario", &Value::from(label)),
        ("fault", &Value::from(fault)),
        ("retries", &retries),
        ("calls", &calls),
        ("baseline_usd", &baseline),
        ("extra_usd", &extra),
        ("total_usd", &total),
        ("assumption", &Value::from(ASSUMPTION)),
    ];
    let fields = fields.map(|(key, value)| format!("  \"{key}\": {value}"));
    say_json(&format!("{{\n{}\n}}", fields.join(",\n")));
    Status::Met
}

/// `units` divided by ten to the power of `decimals`.
#[derive(Clone, Copy, Debug)]
struct Dollars {
    units: u128,
    decimals: u32,
}

impl Dollars {
    fn times(self, count: u128) -> Option<Self> {
        Some(Self { units: self.units.checked_mul(count)?, ..self })
    }

    fn exactly(text: &str) -> Option<Self> {
        let (number, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let fraction = fraction.trim_end_matches('0');
        let units: u128 = format!("0{whole}{fraction}").parse().ok()?;
        let decimals = i32::try_from(fraction.len()).ok()?.checked_sub(exponent.parse().ok()?)?;
        match u32::try_from(decimals) {
            Ok(decimals) => (decimals <= MOST_DECIMALS).then_some(Self { units, decimals }),
            Err(_) => {
                Self { units, decimals: 0 }.times(10u128.checked_pow(decimals.unsigned_abs())?)
            }
        }
    }
}

impl FromStr for Dollars {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let rough: f64 = text.parse().or(Err("a price is a number, such as 0.04"))?;
        if !rough.is_finite() || rough.is_sign_negative() {
            return Err("a price is finite and not negative");
        }
        Self::exactly(text.trim_start_matches('+')).ok_or("it has too many digits")
    }
}

impl fmt::Display for Dollars {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let one = 10u128.pow(self.decimals);
        let fraction = format!(".{:01$}", self.units % one, self.decimals as usize);
        write!(f, "{}{}", self.units / one, fraction.trim_end_matches('0').trim_end_matches('.'))
    }
}

#[cfg(test)]
mod tests {
    use super::Dollars;

    #[test]
    fn every_way_to_write_a_price_is_read_exactly() {
        let prices = [
            ("0.1", "0.3"),
            (".5", "1.5"),
            ("2.", "6"),
            ("+10.00", "30"),
            ("0", "0"),
            ("2.5e-7", "0.00000075"),
            ("1.1E2", "330"),
            ("0.12345678901234567890123", "0.37037036703703703670369"),
        ];
        for (price, tripled) in prices {
            assert_eq!(price.parse::<Dollars>().unwrap().times(3).unwrap().to_string(), tripled);
        }
        for bad in ["", ".", "-0.01", "NaN", "inf", "1e999", "1e-99", "1e60", "$1", "0,04"] {
            assert!(bad.parse::<Dollars>().is_err(), "{bad}");
        }
    }
}
