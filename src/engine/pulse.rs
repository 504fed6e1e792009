//! The engine's sense of time: how long to wait, when to spin, and when silence calls for a check.

use std::sync::Arc;
use std::time::Duration;

use super::hub::Health;
use crate::log::log;
use crate::os::Wakeup;
use crate::settings::{Key, Settings};

const CHECK_EVERY: Duration = Duration::from_millis(20);
const LOOK_EVERY: Duration = Duration::from_millis(200);
/// Once the card has been silent for long, the engine wakes and looks this many times less often.
const DROWSINESS: u32 = 4;
const SILENT_AFTER: Duration = Duration::from_millis(500);
/// An overflow check for a direct reader may have to wait for the source's wait to end.
const WHILE_HELD: Duration = Duration::from_millis(1);
const SHORTEST_WAIT: Duration = Duration::from_micros(20);

/// The timing of one stream.
pub struct Pulse {
    wakeup: Arc<Wakeup>,
    /// It spins while buffers come closer together than this.
    spin_within: Duration,
    last_buffer: Duration,
    interval: Duration,
    last_check: Option<Duration>,
    last_look: Duration,
    health: Option<Health>,
}

impl Pulse {
    /// The longest wait of an engine whose card is not silent.
    pub const LONGEST_WAIT: Duration = CHECK_EVERY;

    /// Timing by `engine_wait`.
    pub fn new(settings: &Settings, wakeup: Arc<Wakeup>) -> Pulse {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let spin_within = Duration::from_millis(match &*settings.text(Key::EngineWait) {
            "spin" => 200,
            "auto" if cores >= 4 => 10,
            _ => 0,
        });
        let never = Duration::ZERO;
        Pulse {
            wakeup,
            spin_within,
            last_buffer: never,
            interval: never,
            last_check: None,
            last_look: never,
            health: None,
        }
    }

    /// The card has been armed.
    pub fn armed(&mut self, now: Duration) {
        (self.last_buffer, self.last_check, self.last_look) = (now, Some(now), now);
    }

    /// A buffer was noticed.
    pub fn buffer(&mut self, now: Duration) {
        self.interval = now.saturating_sub(self.last_buffer);
        self.armed(now);
    }

    /// The run has ended.
    pub fn rest(&mut self) {
        self.wakeup.set_spin(false);
        (self.interval, self.health) = (Duration::ZERO, None);
    }

    /// Whether buffers have stayed away for much longer than they used to.
    pub fn silent(&self, now: Duration) -> bool {
        now.saturating_sub(self.last_buffer) > SILENT_AFTER.max(self.interval * 4)
    }

    /// How long to wait for news. `polling`: for something that rings no wakeup. `held`: a direct buffer is out.
    pub fn patience(&self, now: Duration, polling: bool, held: bool) -> Duration {
        let silence = now.saturating_sub(self.last_buffer);
        self.wakeup
            .set_spin(self.interval.max(silence) < self.spin_within);
        match (polling, held || self.wakeup.spins()) {
            _ if self.silent(now) && !polling => Pulse::LONGEST_WAIT * DROWSINESS,
            (true, _) => (silence / 16).clamp(SHORTEST_WAIT, Pulse::LONGEST_WAIT),
            (false, true) => (silence / 16).clamp(WHILE_HELD, Pulse::LONGEST_WAIT),
            (false, false) => Pulse::LONGEST_WAIT,
        }
    }

    /// The next overflow check is due at once.
    pub fn alarm(&mut self) {
        self.last_check = None;
    }

    /// Whether to check for an overflow now.
    pub fn check_due(&mut self, now: Duration) -> bool {
        let due = self
            .last_check
            .is_none_or(|last| now.saturating_sub(last) >= CHECK_EVERY);
        self.last_check = if due { Some(now) } else { self.last_check };
        due
    }

    /// Whether to look at the marker words now, in case notices have stopped.
    pub fn look_due(&mut self, now: Duration) -> bool {
        let due = now.saturating_sub(self.last_look)
            >= LOOK_EVERY * if self.silent(now) { DROWSINESS } else { 1 };
        self.last_look = if due { now } else { self.last_look };
        due
    }

    /// Notes the stream's health, and says whether that is news.
    pub fn changed(&mut self, health: Health) -> bool {
        let news = self.health.replace(health) != Some(health);
        match health {
            Health::NoTriggers if news => {
                log!(
                    Info,
                    "no buffers come and the card has not overflowed: it gets no triggers"
                )
            }
            Health::DeviceSilent if news => {
                log!(
                    Warning,
                    "the device is slow to answer; a long kernel may be holding it up"
                )
            }
            _ => {}
        }
        news
    }
}
