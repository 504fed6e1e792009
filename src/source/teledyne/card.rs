//! One open card: finding it, taking turns at the SDK, and its calls.

use std::ffi::CStr;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use crate::os::{Clock, FairLock, Heartbeat, Monotonic, Mutex, StallTimer, keeping_signals};

use super::sdk::{ADQ7, OwnUnit, Sdk};
use crate::error::{Result, bail, error};
use crate::protocol::{Geometry, Marker};
use crate::settings::{CardAddress, Key, Settings};

/// The cards that a stream has, with their serial numbers.
static TAKEN: Mutex<Vec<(CardAddress, String)>> = Mutex::new(Vec::new());

/// What `SetupDMAP2p2D` is told: data, marker and flags of slot 0, then of slot 1.
#[derive(Clone, Copy, Debug)]
pub struct Targets {
    /// Bus addresses.
    pub addresses: [u64; 6],
    /// Bytes.
    pub sizes: [u64; 6],
    /// 0 for NVIDIA, 1 for AMD.
    pub destination: u32,
}

/// An ADQ7 that one stream has to itself.
pub struct Card {
    sdk: Arc<Sdk>,
    /// How the SDK names it.
    address: CardAddress,
    /// Its serial number.
    serial: String,
    /// The SDK takes one call at a time. LabVIEW locks on one thread and unlocks on another.
    gate: FairLock,
    lent: AtomicBool,
    /// Counts the turns that we have had at the SDK.
    turns: AtomicU64,
    /// Shows that the engine lives while it waits for the application to give the card back.
    heartbeat: OnceLock<Arc<Heartbeat>>,
    bound: Duration,
    _unit: Option<Arc<OwnUnit>>,
}

/// Calls the SDK for this card, in its turn.
macro_rules! ask {
    ($card:expr, $function:ident($($argument:expr),*)) => {
        // SAFETY: the card is open, the turn is ours, and pointers are to locals of the sizes that the SDK expects.
        $card.in_turn(|| unsafe { ($card.sdk.$function)($card.address.unit as _, $card.address.number $(, $argument)*) })
    };
}

/// Like `ask`, for a call that gives 1 on success.
macro_rules! order {
    ($card:expr, $function:ident($($argument:expr),*), $($cure:tt)+) => {
        match ask!($card, $function($($argument),*)) {
            1 => Ok(()),
            _ => Err(error!(Card, "{} failed; {}", stringify!($function), format_args!($($cure)+))),
        }
    };
}

const GONE: &str =
    "the card may have gone from the bus: see lspci and the system log, and run `gpustream check`";

fn serial_of(sdk: &Sdk, address: CardAddress) -> String {
    if let Some((_, serial)) = TAKEN.lock().iter().find(|taken| taken.0 == address) {
        return serial.clone();
    }
    // SAFETY: the card is open and no stream has it. The SDK gives a terminated string of its own, or null.
    unsafe {
        let text = (sdk.ADQ_GetBoardSerialNumber)(address.unit as _, address.number);
        if text.is_null() {
            String::new()
        } else {
            CStr::from_ptr(text).to_string_lossy().trim().into()
        }
    }
}

fn find(sdk: &Sdk, unit: &OwnUnit, settings: &Settings) -> Result<CardAddress> {
    let products = unit.products()?;
    let open = |index: usize| {
        unit.open(index).map(|number| CardAddress {
            unit: unit.raw,
            number,
        })
    };
    let (serial, place) = (
        settings.text(Key::Adq7Serial),
        settings.count(Key::Adq7Card),
    );
    if serial.is_empty() {
        return match products.get(place - 1) {
            Some(&ADQ7) => open(place - 1),
            Some(other) => {
                bail!(
                    Card,
                    "card {place} is product {other:#x}, not an ADQ7; choose another, or use source=external"
                )
            }
            None => bail!(
                Card,
                "there is no card {place}, as the SDK lists {}; lower adq7_card",
                products.len()
            ),
        };
    }
    let (mut others, mut failures) = (Vec::new(), String::new());
    for index in (0..products.len()).filter(|&index| products[index] == ADQ7) {
        match open(index).map(|address| (serial_of(sdk, address), address)) {
            Ok((found, address)) if found.eq_ignore_ascii_case(serial.trim()) => {
                return Ok(address);
            }
            Ok((found, _)) => others.push(found),
            Err(failure) => failures += &format!(". It may be that {failure}"),
        }
    }
    bail!(
        Card,
        "no ADQ7 has the serial number {serial}; set adq7_serial to one of [{}]{failures}",
        others.join(", ")
    )
}

impl Card {
    /// Adopts or opens the card of `settings`.
    pub fn open(sdk: Arc<Sdk>, settings: &Settings) -> Result<Arc<Card>> {
        let bound = settings.millis(Key::WatchdogMs);
        let (address, unit) = match settings.card {
            Some(address) => {
                // SAFETY: the application vouches for its control unit.
                let count = unsafe { (sdk.ADQControlUnit_NofADQ)(address.unit as _) };
                if address.number > count {
                    bail!(
                        Card,
                        "adq_num {} is not open, as the control unit has {count}; open the card first",
                        address.number
                    );
                }
                (address, None)
            }
            None => {
                let unit = keeping_signals(|| OwnUnit::get(&sdk, bound))?;
                (keeping_signals(|| find(&sdk, &unit, settings))?, Some(unit))
            }
        };
        let serial = serial_of(&sdk, address);
        let mut taken = TAKEN.lock();
        if taken.iter().any(|other| other.0 == address) {
            bail!(
                State,
                "the card {serial} belongs to another stream; close that one first"
            );
        }
        taken.push((address, serial.clone()));
        drop(taken);
        let card = Card {
            sdk,
            address,
            serial,
            gate: FairLock::default(),
            lent: false.into(),
            turns: 0.into(),
            heartbeat: OnceLock::new(),
            bound,
            _unit: unit,
        };
        match ask!(card, ADQ_GetProductID()) {
            ADQ7 => Ok(Arc::new(card)),
            0 => bail!(Card, "ADQ_GetProductID failed; {GONE}"),
            other => bail!(
                Card,
                "the card is product {other:#x}, not an ADQ7; choose another, or use source=external"
            ),
        }
    }

    /// How the SDK names the card.
    pub fn address(&self) -> CardAddress {
        self.address
    }

    /// The serial number.
    pub fn serial(&self) -> &str {
        &self.serial
    }

    fn try_turn<T>(&self, timeout: Duration, call: impl FnOnce() -> T) -> Option<T> {
        self.gate.lock_within(timeout).then(|| self.take_turn(call))
    }

    /// Makes a call with the gate locked, and unlocks it.
    fn take_turn<T>(&self, call: impl FnOnce() -> T) -> T {
        let result = call();
        self.turns.fetch_add(1, Ordering::Relaxed);
        self.gate.unlock();
        result
    }

    /// Makes a call once the application has given the card back, however long that takes. A close takes it back.
    fn in_turn<T>(&self, call: impl FnOnce() -> T) -> T {
        while !self.gate.lock_within(StallTimer::look_interval(self.bound)) {
            if let Some(heartbeat) = self.heartbeat.get() {
                heartbeat.beat();
            }
        }
        self.take_turn(call)
    }

    /// Gives the card the heartbeat of the engine that will use it.
    pub fn attach(&self, heartbeat: &Arc<Heartbeat>) {
        let _ = self.heartbeat.set(heartbeat.clone());
    }

    /// For a call that waits for the engine: an error once the application has kept the card from it for `watchdog_ms`.
    pub fn check_not_kept(&self, stall_timer: &mut StallTimer) -> Result<()> {
        let waited = stall_timer.stalled_for(
            self.turns.load(Ordering::Relaxed),
            Monotonic.now(),
            self.bound,
        );
        if waited > self.bound && self.lent.load(Ordering::Acquire) {
            bail!(
                Hung,
                "the application has kept the card locked for {:?}; call gpustream_card_unlock, and the card will stop",
                self.bound
            );
        }
        Ok(())
    }

    /// Lends the card to the application, if its turn comes in time.
    pub fn lend(&self, timeout: Duration) -> bool {
        let locked = self.gate.lock_within(timeout);
        self.lent.fetch_or(locked, Ordering::AcqRel);
        locked
    }

    /// Takes it back, and says whether it was lent.
    pub fn take_back(&self) -> bool {
        let lent = self.lent.swap(false, Ordering::AcqRel);
        if lent {
            self.gate.unlock();
        }
        lent
    }

    /// Applies those of the trigger and pattern settings that were given.
    pub fn configure(&self, settings: &Settings) -> Result<()> {
        let code = |key: Key, codes: &[(&str, u32)]| {
            codes
                .iter()
                .find(|code| code.0 == settings.text(key))
                .map(|code| code.1)
        };
        let number = |key: Key| settings.given(key).map(|_| settings.int(key) as u32);
        let trigger = code(
            Key::Adq7Trigger,
            &[
                ("software", 1),
                ("trig", 2),
                ("level", 3),
                ("internal", 4),
                ("sync", 9),
            ],
        );
        let trigger_for = |key: &str| {
            trigger.ok_or_else(|| error!(Value, "{key} belongs to a trigger; set adq7_trigger too"))
        };
        if let Some(mode) = trigger {
            order!(
                self,
                ADQ_SetTriggerMode(mode.cast_signed()),
                "choose another adq7_trigger"
            )?;
        }
        if let Some(edge) = code(Key::Adq7Edge, &[("falling", 0), ("rising", 1)]) {
            let trigger = trigger_for("adq7_edge")?;
            order!(
                self,
                ADQ_SetTriggerEdge(trigger, edge),
                "leave adq7_edge out for this trigger"
            )?;
        }
        if let Some(volts) = settings
            .given(Key::Adq7Level)
            .and_then(|level| level.real())
        {
            let trigger = trigger_for("adq7_level")?;
            order!(
                self,
                ADQ_SetTriggerThresholdVoltage(trigger, volts),
                "choose an adq7_level that this trigger allows"
            )?;
        }
        if let Some(period) = number(Key::Adq7Period) {
            order!(
                self,
                ADQ_SetInternalTriggerPeriod(period),
                "choose another adq7_period than {period}"
            )?;
        }
        if let Some(skip) = number(Key::Adq7SampleSkip) {
            order!(
                self,
                ADQ_SetSampleSkip(skip),
                "choose another adq7_sample_skip than {skip}"
            )?;
        }
        if let Some(mode) = code(
            Key::Adq7TestPattern,
            &[("off", 0), ("up", 2), ("down", 3), ("up_down", 4)],
        ) {
            order!(
                self,
                ADQ_SetTestPatternMode(mode.cast_signed()),
                "choose another adq7_test_pattern"
            )?;
        }
        Ok(())
    }

    /// The PCIe link's lanes and generation.
    pub fn link(&self) -> (u32, u32) {
        (
            ask!(self, ADQ_GetPCIeLinkWidth()),
            ask!(self, ADQ_GetPCIeLinkRate()),
        )
    }

    /// Tells the card where to write.
    pub fn set_up(&self, mut targets: Targets, geometry: Geometry) -> Result<()> {
        let Geometry {
            record_len,
            records,
            lines,
            channels,
        } = geometry;
        let (addresses, sizes) = (targets.addresses.as_mut_ptr(), targets.sizes.as_mut_ptr());
        let (length, records, lines, channels) = (
            record_len as u32,
            records as u32,
            lines as u32,
            channels as u32,
        );
        order!(
            self,
            ADQ_SetupDMAP2p2D(
                addresses,
                sizes,
                length,
                records,
                lines,
                channels,
                targets.destination,
                std::ptr::null_mut()
            ),
            "peer-to-peer needs the two-channel FWDAQ firmware, a stopped card and a record_len that it allows \
             (this is {record_len}); `gpustream check` tells which"
        )
    }

    /// Arms it.
    pub fn start(&self) -> Result<()> {
        order!(self, ADQ_StartStreaming(), "{GONE}")
    }

    /// Stops it. Writes may still be on their way.
    pub fn stop(&self) -> Result<()> {
        order!(self, ADQ_StopStreaming(), "{GONE}")
    }

    /// Whether it has overflowed.
    pub fn overflowed(&self) -> Result<bool> {
        match ask!(self, ADQ_GetStreamOverflow()) {
            code if code < 0 => bail!(Card, "ADQ_GetStreamOverflow gave {code}; {GONE}"),
            code => Ok(code != 0),
        }
    }

    /// Refuses an SDK that cannot [`wait`](Self::wait).
    pub fn check_wait(&self) -> Result<()> {
        self.sdk.ADQ_WaitforGPUMarker.clone().map(drop)
    }

    /// The status of a wait, and the marker that it left; `None` while the application has the card.
    pub fn wait(&self, expected: Marker, timeout: Duration) -> Option<(u32, Marker)> {
        // The size of the list is said to be ignored, so leave room. If nothing is written, it holds old news.
        let mut list = [expected.previous().0; 16];
        let (unit, ms) = (
            self.address.unit as _,
            timeout.as_micros().div_ceil(1000) as u32,
        );
        let function = *self.sdk.ADQ_WaitforGPUMarker.as_ref().ok()?;
        // SAFETY: as in `ask`.
        let call = || unsafe {
            function(
                unit,
                self.address.number,
                list.as_mut_ptr(),
                1,
                expected.0,
                ms,
            )
        };
        self.try_turn(timeout, call)
            .map(|status| (status, Marker(list[0])))
    }
}

impl Drop for Card {
    fn drop(&mut self) {
        TAKEN.lock().retain(|taken| taken.0 != self.address);
    }
}
