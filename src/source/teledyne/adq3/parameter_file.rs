//! The user's file of the card's own parameters, which the key `adq3_parameters` names.

use serde_json::Value;

use super::parameters::send;
use crate::error::{Result, bail, error};
use crate::formats::read_text;
use crate::source::teledyne::card::Card;

/// The largest file that is read.
const MOST_BYTES: u64 = 4 << 20;
const WHAT_IT_TAKES: &str = "adq3_parameters takes the JSON that the SDK writes for a parameter set, or an array of such sets";

/// The parameter sets in a file.
pub struct ParameterFile {
    path: String,
    sets: Vec<Value>,
}

impl ParameterFile {
    /// Reads the file at `path`.
    pub fn read(path: &str) -> Result<ParameterFile> {
        let text = read_text(path, MOST_BYTES, WHAT_IT_TAKES)?;
        // The SDK counts a terminating zero in the length of its text, so a file may end with one.
        let json = serde_json::from_str(text.trim_end_matches('\0'))
            .map_err(|cause| error!(File, "\"{path}\" is not JSON ({cause}); {WHAT_IT_TAKES}"))?;
        let sets = match json {
            Value::Array(sets) => sets,
            set => vec![set],
        };
        if sets.is_empty() || sets.iter().any(|set| set["id"].is_null()) {
            bail!(
                File,
                "\"{path}\" has no parameter set, or one without an \"id\"; {WHAT_IT_TAKES}"
            );
        }
        Ok(ParameterFile {
            path: path.into(),
            sets,
        })
    }

    /// Sends the sets to the card, in the order of the file.
    pub fn send_to(&self, card: &Card) -> Result<()> {
        for set in &self.sets {
            let cure = format!("mend the set {} in \"{}\"", set["id"], self.path);
            send(card, set, &cure)?;
        }
        Ok(())
    }
}
