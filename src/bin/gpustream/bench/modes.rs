//! `ModeComparison`: searches the buffer sizes in both values of `engine_mode`, and advises one.

use std::time::Duration;

use gpustream::internal::{Key, MOST_COPIES_AHEAD, Result, Settings, open_stream};
use serde_json::json;

use super::sizes::{Findings, SizeSearch};

/// Beside kernels in another context, a buffer must last this long, since two contexts take turns on the GPU.
const LEAST_PERIOD_BESIDE_KERNELS: Duration = Duration::from_millis(5);

/// The searches in both modes. If the user has chosen a mode, there is only the first.
pub struct ModeComparison {
    search: SizeSearch,
    /// The search in the user's mode, which is `notice` unless it was set.
    first: Findings,
    /// The search with `ahead`, or why that mode is not possible.
    ahead: Option<Result<Findings>>,
}

impl ModeComparison {
    /// Runs the searches. `show_progress` is given a line of text after each trial.
    pub fn run(search: SizeSearch, show_progress: impl Fn(&str)) -> Result<ModeComparison> {
        let first = search.run(&show_progress)?;
        let mut ahead = None;
        if search.settings().given(Key::EngineMode).is_none() {
            let in_ahead = search.with_engine_mode("ahead")?;
            ahead = Some(match try_to_open(in_ahead.settings().clone()) {
                Ok(()) => Ok(in_ahead.run(&show_progress)?),
                Err(cause) => Err(cause),
            });
        }
        Ok(ModeComparison {
            search,
            first,
            ahead,
        })
    }

    /// The findings with `ahead`, if it holds the rate with buffers that are no larger than `notice` needs.
    fn ahead_if_advised(&self) -> Option<&Findings> {
        let ahead = self.ahead.as_ref()?.as_ref().ok()?;
        let least_with_notice = self.first.least_buffer_bytes().unwrap_or(usize::MAX);
        (ahead.least_buffer_bytes()? <= least_with_notice).then_some(ahead)
    }

    pub fn to_json(&self) -> serde_json::Value {
        let mut object = self.first.to_json();
        object["ahead"] = match &self.ahead {
            Some(Ok(findings)) => findings.to_json(),
            _ => serde_json::Value::Null,
        };
        let advised = self.ahead_if_advised().unwrap_or(&self.first);
        object["advised_engine_mode"] = json!(advised.engine_mode());
        object
    }

    /// Tells the user which settings the searches call for.
    pub fn advice(&self) -> String {
        let first = self.search.advice(&self.first);
        let ahead = match &self.ahead {
            None => return first,
            Some(Err(cause)) => return format!("{first}\n{cause}."),
            Some(Ok(findings)) => self.search.advice(findings),
        };
        let choice = match self.ahead_if_advised() {
            Some(_) => self.advice_for_ahead(),
            None => "Keep engine_mode=notice, since ahead did not do as well here.".to_string(),
        };
        format!(
            "\nWith engine_mode=notice:\n{first}\n\nWith engine_mode=ahead:\n{ahead}\n\n{choice}"
        )
    }

    fn advice_for_ahead(&self) -> String {
        let bytes_in = |time: Duration| self.search.rate() * time.as_secs_f64();
        format!(
            "Use engine_mode=ahead. It also loses nothing if the whole process stalls for {} ms, given buffers of {:.0} \
             bytes or more. If you launch kernels in a context of your own, use buffers of {:.0} bytes or more, or keep \
             engine_mode=notice.",
            self.search.stall().as_millis(),
            (bytes_in(self.search.stall()) / MOST_COPIES_AHEAD as f64).ceil(),
            bytes_in(LEAST_PERIOD_BESIDE_KERNELS).ceil()
        )
    }
}

fn try_to_open(settings: Settings) -> Result<()> {
    open_stream(settings)?.close()
}
