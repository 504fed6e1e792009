//! One open ADQ7, with a safe method for each call of the SDK.

use std::sync::Arc;
use std::time::Duration;

use super::claim::Claim;
use super::control_unit::ControlUnit;
use super::find::find_card;
use super::gate::SdkGate;
use super::sdk::{ADQ7_PRODUCT, Sdk};
use crate::error::{Result, bail};
use crate::os::{Heartbeat, StallTimer};
use crate::protocol::{Geometry, Marker};
use crate::settings::{
    Adq7Controls, Adq7Edge, Adq7Settings, Adq7TestPattern, Adq7Trigger, CardAddress, Settings,
};
use crate::source::peer::{DriverWait, GpuMaker, MarkerDriver, Targets};

/// The cure for a call that has no reason to fail.
const CARD_GONE: &str =
    "the card may have gone from the bus: see lspci and the system log, and run `gpustream check`";

/// Calls a function of the SDK for this card, under the gate. The arguments must be plain numbers.
macro_rules! call_sdk {
    ($card:expr, $function:ident($($argument:expr),*)) => {{
        let address = $card.address();
        $card.gate.call(|| {
            // SAFETY: the card is open, the gate keeps other calls out, and no argument is a pointer.
            unsafe { ($card.sdk.$function)(address.unit as _, address.number $(, $argument)*) }
        })
    }};
}

/// Calls a function of the SDK that gives 1 on success. Any other status is an error that ends with `cure`.
macro_rules! call_sdk_checked {
    ($card:expr, $function:ident($($argument:expr),*), $cure:expr) => {{
        let status = call_sdk!($card, $function($($argument),*));
        check_status(stringify!($function), status.into(), $cure)
    }};
}

fn check_status(function: &str, status: i64, cure: &str) -> Result<()> {
    if status != 1 {
        bail!(Card, "{function} failed; {cure}");
    }
    Ok(())
}

/// An ADQ7 that one stream has to itself.
pub struct Card {
    /// Declared before `_unit`, so that the claim ends before the control unit is deleted.
    claim: Claim,
    sdk: Arc<Sdk>,
    gate: SdkGate,
    /// Keeps our own control unit alive. An adopted card has none.
    _unit: Option<Arc<ControlUnit>>,
}

impl Card {
    /// Adopts or opens the card that `settings` choose.
    pub fn open(sdk: Arc<Sdk>, settings: &Settings) -> Result<Arc<Card>> {
        let settings = Adq7Settings::new(settings);
        let found = find_card(&sdk, &settings)?;
        let card = Card {
            claim: Claim::new(&sdk, found.address)?,
            sdk,
            gate: SdkGate::new(settings.watchdog),
            _unit: found.unit,
        };
        match call_sdk!(card, ADQ_GetProductID()) {
            ADQ7_PRODUCT => Ok(Arc::new(card)),
            0 => bail!(Card, "ADQ_GetProductID failed; {CARD_GONE}"),
            other => bail!(
                Card,
                "the card is product {other:#x}, not an ADQ7; choose another, or use source=external"
            ),
        }
    }

    /// How the SDK names the card.
    pub fn address(&self) -> CardAddress {
        self.claim.address()
    }

    /// The card's serial number.
    pub fn serial(&self) -> &str {
        self.claim.serial()
    }

    /// Gives the card the heartbeat of the acquisition thread that will use it.
    pub fn attach(&self, heartbeat: &Arc<Heartbeat>) {
        self.gate.set_heartbeat(heartbeat);
    }

    /// Fails once the application has kept the card locked for `watchdog_ms`.
    /// A call that waits for the acquisition thread polls this, as that thread may be waiting for the card.
    pub fn check_not_kept(&self, stall_timer: &mut StallTimer) -> Result<()> {
        self.gate.check_not_kept(stall_timer)
    }

    /// Locks the card for the application's own calls of the SDK. Says whether that succeeded within `timeout`.
    pub fn lend(&self, timeout: Duration) -> bool {
        self.gate.lend(timeout)
    }

    /// Takes the card back from the application, and says whether it was lent.
    pub fn take_back(&self) -> bool {
        self.gate.take_back()
    }

    /// Applies those of the trigger, sample skip and test pattern settings that were given.
    pub fn configure(&self, settings: &Settings) -> Result<()> {
        let controls = Adq7Controls::new(settings);
        self.configure_trigger(&controls)?;
        if let Some(skip) = controls.sample_skip {
            let cure = format!("choose another adq7_sample_skip than {skip}");
            call_sdk_checked!(self, ADQ_SetSampleSkip(skip), &cure)?;
        }
        if let Some(pattern) = controls.test_pattern {
            let mode = test_pattern_code(pattern);
            let cure = "choose another adq7_test_pattern";
            call_sdk_checked!(self, ADQ_SetTestPatternMode(mode), cure)?;
        }
        Ok(())
    }

    fn configure_trigger(&self, controls: &Adq7Controls) -> Result<()> {
        let trigger_needed_by = |key: &str| match controls.trigger {
            Some(trigger) => Ok(trigger_code(trigger)),
            None => bail!(Value, "{key} belongs to a trigger; set adq7_trigger too"),
        };
        if let Some(trigger) = controls.trigger {
            let mode = trigger_code(trigger).cast_signed();
            let cure = "choose another adq7_trigger";
            call_sdk_checked!(self, ADQ_SetTriggerMode(mode), cure)?;
        }
        if let Some(edge) = controls.edge {
            let trigger = trigger_needed_by("adq7_edge")?;
            let edge = edge_code(edge);
            let cure = "leave adq7_edge out for this trigger";
            call_sdk_checked!(self, ADQ_SetTriggerEdge(trigger, edge), cure)?;
        }
        if let Some(volts) = controls.level {
            let trigger = trigger_needed_by("adq7_level")?;
            let cure = "choose an adq7_level that this trigger allows";
            call_sdk_checked!(self, ADQ_SetTriggerThresholdVoltage(trigger, volts), cure)?;
        }
        if let Some(period) = controls.period {
            let cure = format!("choose another adq7_period than {period}");
            call_sdk_checked!(self, ADQ_SetInternalTriggerPeriod(period), &cure)?;
        }
        Ok(())
    }

    /// The number of lanes of the PCIe link, and its generation.
    pub fn link(&self) -> (u32, u32) {
        let lanes = call_sdk!(self, ADQ_GetPCIeLinkWidth());
        let generation = call_sdk!(self, ADQ_GetPCIeLinkRate());
        (lanes, generation)
    }

    /// Tells the card where to write, and the shape of its buffers.
    pub fn set_up(&self, targets: Targets, geometry: Geometry) -> Result<()> {
        let [first, second] = targets.slots;
        let ranges = [
            first.samples,
            first.marker,
            first.flags,
            second.samples,
            second.marker,
            second.flags,
        ];
        let mut addresses = ranges.map(|range| range.address);
        let mut sizes = ranges.map(|range| range.bytes);
        let destination = match targets.maker {
            GpuMaker::Nvidia => 0,
            GpuMaker::Amd => 1,
        };
        let card = self.address();
        let status = self.gate.call(|| {
            // SAFETY: the card is open, the gate keeps other calls out, and both lists have the six entries that the SDK reads.
            unsafe {
                (self.sdk.ADQ_SetupDMAP2p2D)(
                    card.unit as _,
                    card.number,
                    addresses.as_mut_ptr(),
                    sizes.as_mut_ptr(),
                    geometry.record_len as u32,
                    geometry.records as u32,
                    geometry.lines as u32,
                    geometry.channels as u32,
                    destination,
                    std::ptr::null_mut(),
                )
            }
        });
        if status != 1 {
            bail!(
                Card,
                "ADQ_SetupDMAP2p2D failed; peer-to-peer needs the two-channel FWDAQ firmware, a stopped card and a \
                 record_len that it allows (this is {}); `gpustream check` tells which",
                geometry.record_len
            );
        }
        Ok(())
    }

    /// Arms the card.
    pub fn start(&self) -> Result<()> {
        call_sdk_checked!(self, ADQ_StartStreaming(), CARD_GONE)
    }

    /// Stops the card. Its last writes may still be on their way when this returns.
    pub fn stop(&self) -> Result<()> {
        call_sdk_checked!(self, ADQ_StopStreaming(), CARD_GONE)
    }

    /// Whether the card has overflowed.
    pub fn overflowed(&self) -> Result<bool> {
        let code = call_sdk!(self, ADQ_GetStreamOverflow());
        if code < 0 {
            bail!(Card, "ADQ_GetStreamOverflow gave {code}; {CARD_GONE}");
        }
        Ok(code != 0)
    }

    /// Refuses an SDK that lacks the function behind [`wait`](Self::wait).
    pub fn check_wait(&self) -> Result<()> {
        match &self.sdk.ADQ_WaitforGPUMarker {
            Ok(_) => Ok(()),
            Err(missing) => Err(missing.clone()),
        }
    }

    /// Waits in the SDK for the marker `expected`. Gives the SDK's status and the marker that it reported.
    /// Gives `None` if the application keeps the card locked, or the SDK has no such wait.
    pub fn wait(&self, expected: Marker, timeout: Duration) -> Option<(u32, Marker)> {
        let wait = *self.sdk.ADQ_WaitforGPUMarker.as_ref().ok()?;
        // The SDK is said to ignore the size of the list, so the list has room to spare.
        // If the SDK writes nothing, the list shows the previous marker, which is no news.
        let mut markers = [expected.previous().0; 16];
        let timeout_ms = timeout.as_micros().div_ceil(1000) as u32;
        let card = self.address();
        let status = self.gate.call_within(timeout, || {
            // SAFETY: the card is open, the gate keeps other calls out, and the list is longer than the SDK is told.
            unsafe {
                wait(
                    card.unit as _,
                    card.number,
                    markers.as_mut_ptr(),
                    1,
                    expected.0,
                    timeout_ms,
                )
            }
        })?;
        Some((status, Marker(markers[0])))
    }
}

impl MarkerDriver for Card {
    fn wait_for_marker(&self, expected: Marker, timeout: Duration) -> DriverWait {
        match self.wait(expected, timeout) {
            Some((1, marker)) => DriverWait::Reported(marker),
            // A timeout gives the status 0 or 2, and so does a failure.
            Some(_) => DriverWait::TimedOutOrFailed,
            None => DriverWait::Unavailable,
        }
    }
}

/// The SDK's number for a trigger.
fn trigger_code(trigger: Adq7Trigger) -> u32 {
    match trigger {
        Adq7Trigger::Software => 1,
        Adq7Trigger::Trig => 2,
        Adq7Trigger::Level => 3,
        Adq7Trigger::Internal => 4,
        Adq7Trigger::Sync => 9,
    }
}

/// The SDK's number for an edge.
fn edge_code(edge: Adq7Edge) -> u32 {
    match edge {
        Adq7Edge::Falling => 0,
        Adq7Edge::Rising => 1,
    }
}

/// The SDK's number for a test pattern.
fn test_pattern_code(pattern: Adq7TestPattern) -> i32 {
    match pattern {
        Adq7TestPattern::Off => 0,
        Adq7TestPattern::Up => 2,
        Adq7TestPattern::Down => 3,
        Adq7TestPattern::UpDown => 4,
    }
}
