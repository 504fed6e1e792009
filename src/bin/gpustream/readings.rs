//! `Readings`: a stream's settings and counters, read by name as an application reads them.

use gpustream::internal::{REPORTS, ReaderId, Result, SETTINGS, Stream, Value};

/// The values of some settings and counters, all from one moment.
pub struct Readings {
    names: Vec<&'static str>,
    /// The value of each name, in the same order.
    values: Vec<Value>,
}

impl Readings {
    /// Reads the settings and counters that `names` lists.
    pub fn take(stream: &Stream, names: &[&'static str]) -> Result<Readings> {
        Ok(Readings {
            names: names.to_vec(),
            values: stream.get(ReaderId::OWN, names)?,
        })
    }

    /// Reads every setting and counter.
    pub fn take_all(stream: &Stream) -> Result<Readings> {
        let settings = SETTINGS.iter().map(|setting| setting.name);
        let counters = REPORTS.iter().map(|report| report.name);
        let names: Vec<&str> = settings.chain(counters).collect();
        Readings::take(stream, &names)
    }

    /// The names that were read.
    pub fn names(&self) -> &[&'static str] {
        &self.names
    }

    fn value(&self, name: &str) -> &Value {
        let index = self.names.iter().position(|&taken| taken == name);
        &self.values[index.expect("only names that were read are asked for")]
    }

    /// The value of `name`, which must have been read, as a count.
    pub fn count(&self, name: &str) -> u64 {
        self.value(name).int().unwrap_or(0).unsigned_abs()
    }

    /// The value of `name`, which must have been read, as text.
    pub fn text(&self, name: &str) -> String {
        self.value(name).to_string()
    }

    /// All the values, as the members of a JSON object.
    pub fn to_json(&self) -> serde_json::Map<String, serde_json::Value> {
        let mut object = serde_json::Map::new();
        for (&name, value) in self.names.iter().zip(&self.values) {
            object.insert(name.into(), value.to_json());
        }
        object
    }
}
