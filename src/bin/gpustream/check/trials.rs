//! Tries each assumption about the card that can be tried.

use std::sync::Arc;
use std::thread::sleep;
use std::time::{Duration, Instant};

use gpustream::internal::{
    Error, Key, Kind, Marker, MemoryKind, Result, Settings, Slot, Snapshot, SourceContext, teledyne,
};

use super::bench::{Bench, GEOMETRY, QUIET, UNTOUCHED, trial_settings};
use super::{Report, Step};

const PATIENCE: Duration = Duration::from_secs(3);

const NEVER_TRIED: [(&str, &str); 5] = [
    (
        "early overwrite",
        "that a marker lands before any of the next buffer's samples",
    ),
    (
        "overflow timing",
        "that the overflow flag is set before garbled samples land",
    ),
    (
        "threads",
        "that the SDK takes only one call at a time; gpustream never makes two for one card",
    ),
    (
        "adq_num",
        "that it counts the cards in the order of their opening; with several, use adq7_serial",
    ),
    (
        "DirectGMA waits",
        "that they pass early after a wrap or a restart; gpustream avoids both",
    ),
];

/// What one epoch showed.
struct Sighting {
    /// The first marker: by the words if they moved, or else by the notice.
    first: Marker,
    words_moved: bool,
    /// Whether the first buffer's last samples were missing when its marker came.
    marker_early: bool,
    /// A slot that the card had completed, and both slots' flags.
    samples: Vec<u32>,
    flags: Vec<u32>,
    /// How long the card wrote on after the stop.
    lingered: Duration,
}

fn linger(bench: &mut Bench) -> Result<Duration> {
    bench.source.stop()?;
    let (stopped, mut last) = (Instant::now(), Duration::ZERO);
    bench.mark_samples()?;
    while stopped.elapsed() < (last + QUIET).min(Duration::from_secs(10)) {
        if bench.touched()? {
            last = stopped.elapsed();
            bench.mark_samples()?;
        }
    }
    bench.writing = false;
    Ok(last)
}

/// `None` if no buffer came.
fn watch_epoch(bench: &mut Bench) -> Result<Option<Sighting>> {
    bench.start()?;
    let began = Instant::now();
    // A notice that comes before any sample is the last epoch's.
    let (noticed, words) = loop {
        let (noticed, words) = (
            bench.notice(Marker::FIRST, Duration::from_millis(1))?,
            bench.snapshot()?,
        );
        match words.markers().next().or(noticed) {
            Some(marker)
                if words != Snapshot::BLANK
                    || bench.read(bench.slots.samples(marker.slot()).part(0, 4))?
                        != [UNTOUCHED] =>
            {
                break (marker, words);
            }
            _ if began.elapsed() > PATIENCE => return Ok(None),
            _ => {}
        }
    };
    let first = words.oldest().unwrap_or(noticed);
    let tail = bench
        .slots
        .samples(first.slot())
        .part(GEOMETRY.bytes() - 4, 4)
        .owned();
    let (missing, mut marker_early) = (bench.read(tail.span())? == [UNTOUCHED], false);

    // After two more, both slots have been filled. Only a line can then hold parts of two buffers, not every record.
    let mut latest = noticed;
    while latest.since(first).is_none_or(|ahead| ahead < 2) {
        let Some(marker) = bench.notice(latest.plus(1), PATIENCE)? else {
            return Ok(None);
        };
        latest = marker;
        // Samples that never come belong to a short line.
        marker_early |=
            missing && latest == first.plus(1) && bench.read(tail.span())? != [UNTOUCHED];
    }
    let samples = bench.read(bench.slots.samples(latest.slot()))?;
    let flags = [
        bench.read(bench.slots.flags(Slot::BOTH[0]))?,
        bench.read(bench.slots.flags(Slot::BOTH[1]))?,
    ]
    .concat();
    let words_moved = bench.snapshot()? != Snapshot::BLANK;
    Ok(Some(Sighting {
        first,
        words_moved,
        marker_early,
        samples,
        flags,
        lingered: linger(bench)?,
    }))
}

/// Whether nearly all records that the card wrote count up in each channel from their sample `skip` on: with `stride` 2
/// all along, and with 1 in each half. The card may have been overwriting one.
fn counts_up(words: &[u32], skip: usize, stride: usize) -> bool {
    let rising = |record: &&[u32]| {
        let samples: Vec<u16> = record
            .iter()
            .flat_map(|&word| [word as u16, (word >> 16) as u16])
            .collect();
        let runs = samples[skip..].chunks(GEOMETRY.record_len * stride);
        runs.flat_map(|run| run.windows(stride + 1))
            .all(|run| run[stride] == run[0].wrapping_add(1))
    };
    let written = words
        .chunks(GEOMETRY.record_samples() / 2)
        .filter(|record| record[0] != UNTOUCHED);
    written.clone().filter(rising).count() * 50 > written.count() * 49
}

struct Judge<'a> {
    report: &'a mut Report,
    user: &'a Settings,
}

impl Judge<'_> {
    fn holds(&self, topic: &str, text: &str) {
        self.report.line("ok", topic, text);
    }

    fn untried(&self, topic: &str, text: &str) {
        self.report.line("not tried", topic, text);
    }

    fn differs(&mut self, topic: &str, found: &str, name: &str, value: impl ToString) {
        self.report
            .differs(topic, found, Some((name, value.to_string())), self.user);
    }

    /// No setting makes the samples right. The advice only keeps gpustream from vouching for them.
    fn incurable(&mut self, topic: &str, found: &str) {
        self.differs(topic, found, "adq7_verify", 0);
        self.report.first_failure.get_or_insert(Step::Assumption);
    }

    fn markers(&mut self, seen: &[Sighting; 2], words: bool) {
        match seen.each_ref().map(|epoch| epoch.first.0) {
            _ if !words => self.untried(
                "first marker",
                "DirectGMA cannot read a marker, only wait for it",
            ),
            [1, 1] => self.holds("first marker", "markers begin at 1 after each set-up"),
            [first, again] if first == again => self.differs(
                "first marker",
                &format!("markers begin at {first}"),
                "adq7_first_marker",
                first,
            ),
            [first, next] => self.differs(
                "first marker",
                &format!("markers began at {first}, then at {next}"),
                "adq7_first_marker",
                -1,
            ),
        }
        match seen.iter().all(|epoch| epoch.words_moved) {
            _ if !words => self.untried(
                "marker words",
                "so every buffer is GPUSTREAM_UNVERIFIED; check again with --adq7-directgma words",
            ),
            true => self.holds("marker words", "the card writes its markers to the GPU"),
            false => self.differs(
                "marker words",
                "the card does not write its markers to the GPU",
                "adq7_verify",
                0,
            ),
        }
        match seen.iter().any(|epoch| epoch.marker_early) {
            true => self.incurable(
                "write order",
                "a marker came before its buffer's last samples",
            ),
            false => self.holds(
                "write order",
                "a buffer's samples were there when its marker came",
            ),
        }
    }

    fn layout(&mut self, samples: &[u32]) {
        let fits = |skip: usize| {
            [2, 1]
                .into_iter()
                .find(|&stride| counts_up(samples, skip, stride))
        };
        match (0..=128)
            .step_by(2)
            .find_map(|skip| Some((skip, fits(skip)?)))
        {
            None => self.incurable(
                "records",
                "they have headers or padding, or are not the counting test pattern",
            ),
            Some((skip, stride)) => {
                match skip {
                    0 => self.holds("records", "no headers or padding"),
                    _ => self.incurable(
                        "records",
                        &format!("each begins with a header of {} bytes", skip * 2),
                    ),
                }
                match stride {
                    2 => self.holds("channels", "they alternate sample by sample"),
                    _ => self.differs(
                        "channels",
                        "a record holds all of A, then all of B",
                        "stream_channels",
                        1,
                    ),
                }
            }
        }
    }

    fn flags(&mut self, flags: &[u32]) {
        let only = |written: u32| {
            flags
                .iter()
                .all(|&flag| flag == written || flag == UNTOUCHED)
        };
        // A write of 32 bytes may put a 0 in one flag, and 1 in those after it.
        let begins_with_0 = |slot: &[u32]| {
            let mut written = slot.iter().filter(|&&flag| flag != UNTOUCHED);
            written.next().is_none_or(|&first| first == 0) && written.all(|&flag| flag <= 1)
        };
        if only(UNTOUCHED) {
            self.holds(
                "valid flags",
                "the card leaves the flags of valid lines alone",
            );
            self.untried(
                "invalid flags",
                "that it writes a 32-bit 0 for a short line: none came; check again with early B-scan triggers",
            );
        } else if only(0) {
            self.holds(
                "valid flags",
                "the card writes a 32-bit 0 for a short line, and leaves the others",
            );
        } else if flags.chunks(GEOMETRY.lines).all(begins_with_0) {
            self.holds(
                "valid flags",
                "the card writes a 32-bit 0 for a short line, and 1 for the lines after it",
            );
        } else if only(1) {
            self.differs(
                "valid flags",
                "the card writes 1 for each valid line",
                "adq7_flags",
                "marks_valid",
            );
        } else {
            self.differs(
                "valid flags",
                &format!("they are not a 32-bit 0 or 1 a line: {flags:08x?}"),
                "adq7_flags",
                "unknown",
            );
        }
    }

    fn quiet(&mut self, lingered: Duration) {
        let (found, allowed) = (
            format!("the card wrote for {lingered:.1?} after a stop"),
            self.user.millis(Key::Adq7QuietMs),
        );
        match lingered <= allowed {
            true => self.holds(
                "quiet interval",
                &format!("{found}, and adq7_quiet_ms allows {allowed:?}"),
            ),
            false => self.differs(
                "quiet interval",
                &found,
                "adq7_quiet_ms",
                (lingered.as_millis() as u64 * 2)
                    .next_multiple_of(50)
                    .min(10_000),
            ),
        }
    }

    /// With the software trigger and nobody to fire it, a wait can only time out.
    fn timeout(&mut self, card: &teledyne::Card, bench: &mut Bench) -> Result<()> {
        card.configure(&only("adq7_trigger", "software")?)?;
        bench.start()?;
        // The first may bring the last epoch's notice.
        let status = [(); 2].map(|()| card.wait(Marker::FIRST, Duration::from_millis(20)))[1]
            .map(|wait| wait.0);
        linger(bench)?;
        match status.unwrap_or(0) {
            status @ (0 | 2) => self.holds(
                "timeout status",
                &format!("a wait that times out gives {status}"),
            ),
            status => self.report.differs(
                "timeout status",
                &format!("a wait that times out gives {status}"),
                None,
                self.user,
            ),
        }
        card.configure(&only("adq7_trigger", "internal")?)
    }

    /// With a buffer every 50 ms, waits that return at once cannot all bring a new one.
    fn poll(&mut self, card: &teledyne::Card, bench: &mut Bench) -> Result<()> {
        bench.start()?;
        let news = [(); 6].map(|()| {
            card.wait(Marker::FIRST, Duration::ZERO)
                .filter(|wait| wait.0 == 1)
        });
        match news
            .windows(2)
            .all(|pair| pair[1].is_some() && pair[0] != pair[1])
        {
            true => self.differs(
                "timeout of 0",
                "the wait goes on until a marker comes",
                "adq7_least_wait_ms",
                1,
            ),
            false => self.holds("timeout of 0", "the wait returns at once"),
        }
        linger(bench).map(drop)
    }

    /// Records back to back are more than the link can carry.
    fn overflow(&mut self, card: &teledyne::Card, bench: &mut Bench) -> Result<()> {
        card.configure(&only("adq7_period", &GEOMETRY.record_len.to_string())?)?;
        bench.start()?;
        let (began, mut overflowed) = (Instant::now(), false);
        while !overflowed && began.elapsed() < PATIENCE {
            sleep(Duration::from_millis(5));
            overflowed = bench.source.overflowed()?;
        }
        match overflowed && bench.source.overflowed()? {
            _ if !overflowed => self.untried(
                "overflow flag",
                "that it stays set: the card would not overflow",
            ),
            true => self.holds("overflow flag", "it stays set once it has been read"),
            false => self.report.differs(
                "overflow flag",
                "reading it clears it, so never read it under gpustream_card_lock",
                None,
                self.user,
            ),
        }
        linger(bench).map(drop)
    }
}

fn only(name: &str, value: &str) -> Result<Settings> {
    let mut settings = Settings::default();
    settings.set(name, value).map(|()| settings)
}

fn try_all(judge: &mut Judge, card: &Arc<teledyne::Card>, context: &SourceContext) -> Result<()> {
    // With valid flags on, the card may wait for a B-scan trigger that is not connected.
    for flags in [true, false] {
        let mut bench = Bench::new(
            card,
            &trial_settings(judge.user, GEOMETRY.record_len, flags)?,
            context,
        )?;
        let mut watch = || watch_epoch(&mut bench);
        let Some(first) = watch()? else { continue };
        let Some(second) = watch()? else { break };
        let seen = [first, second];
        judge.holds(
            "streaming",
            "the card's samples reach the GPU, and its notices the host",
        );
        judge.markers(&seen, teledyne::has_words(&context.device, judge.user));
        judge.layout(&seen[1].samples);
        match flags {
            true => judge.flags(&[&*seen[0].flags, &seen[1].flags].concat()),
            false => judge.untried(
                "valid flags",
                "no buffer came with valid_flags=1; connect the B-scan trigger, or set valid_flags=0",
            ),
        }
        judge.quiet(seen[0].lingered.max(seen[1].lingered));
        if context.device.info().kind == MemoryKind::Cuda {
            judge.timeout(card, &mut bench)?;
            judge.poll(card, &mut bench)?;
        }
        return judge.overflow(card, &mut bench);
    }
    let text =
        "no buffers came on the internal trigger; put the card and the GPU on one root complex, and turn off ACS"
            .into();
    Err(Error {
        kind: Kind::Card,
        text,
    })
}

/// Runs the trials, and leaves the card stopped, without its test pattern.
pub fn run(
    report: &mut Report,
    card: &Arc<teledyne::Card>,
    user: &Settings,
    context: &SourceContext,
    multiple: usize,
) -> Result<()> {
    let mut judge = Judge { report, user };
    match multiple {
        32 => judge.holds("record length", "a multiple of 32 is enough"),
        _ => judge.differs(
            "record length",
            &format!("it must be a multiple of {multiple}"),
            "adq7_record_multiple",
            multiple,
        ),
    }
    if !teledyne::has_words(&context.device, user) {
        let text = "if this report hangs, a pending wait holds up the driver: check again with --adq7-directgma words";
        judge.report.line("note", "DirectGMA waits", text);
    }
    let tried = try_all(&mut judge, card, context);
    NEVER_TRIED
        .iter()
        .for_each(|(topic, text)| judge.untried(topic, text));
    tried.and(card.configure(&only("adq7_test_pattern", "off")?))
}
