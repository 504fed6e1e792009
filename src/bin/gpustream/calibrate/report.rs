//! What `gpustream calibrate` prints and draws.

use gpustream::internal::Unit;

use super::consensus::Role;
use super::fringe::Fringe;
use super::model::Side;
use super::numbers::{greatest, least};
use super::peaks::Peak;
use super::records::FileRecords;
use super::ridge::LOWEST_FREQUENCY;
use super::search::Findings;
use crate::picture::{Chart, Heading, Scale, TracePoint};

/// Each peak is drawn from its top down to this many decibels below it.
const DRAWN_DB: f64 = 12.0;
/// At most this many records without a mirror are listed for a file.
const MOST_LISTED: usize = 8;

/// One depth that the calibration was fitted to.
pub struct Row<'a> {
    pub fringe: &'a Fringe<'a>,
    pub side: Side,
    pub before: Peak,
    pub after: Peak,
}

/// The numbers of the records that show `fringe`, such as "30" or "0-255".
fn record_numbers(fringe: &Fringe) -> String {
    match fringe.shown {
        [first, .., last] => format!("{}-{}", first.number, last.number),
        shown => shown[0].number.to_string(),
    }
}

pub fn table(rows: &[Row], files: &[FileRecords], fft_len: usize) -> String {
    let mut text = format!(
        "Peaks with background=mean and fft_len={fft_len}. A width is in bins, at half the amplitude.\n\n    \
         bin  dB before  dB after  width before  width after      records  file\n"
    );
    for Row {
        fringe,
        side,
        before,
        after,
    } in rows
    {
        text += &format!(
            "{:7}  {:9.1}  {:8.1}  {:12.1}  {:11.1}  {:>11}  {}",
            after.bin,
            before.height_db,
            after.height_db,
            before.width,
            after.width,
            record_numbers(fringe),
            files[fringe.file].path
        );
        if *side == Side::Other {
            text += " (other side)";
        }
        text += "\n";
    }
    text
}

/// A sentence for each file, depth or group of records that was left out.
pub fn left_out(files: &[FileRecords], findings: &Findings, roles: &[Role]) -> Vec<String> {
    let mut notes = Vec::new();
    for (index, file) in files.iter().enumerate() {
        let path = &file.path;
        if file.invalid > 0 {
            notes.push(format!(
                "Left out {} records of \"{path}\" that are incomplete or in invalid lines.",
                file.invalid
            ));
        }
        if file.usable > file.kept.len() as u64 {
            notes.push(format!(
                "Examined {} of the {} records of \"{path}\".",
                file.kept.len(),
                file.usable
            ));
        }
        let of_file: Vec<&Fringe> = findings
            .fringes
            .iter()
            .filter(|fringe| fringe.file == index)
            .collect();
        let blank = &findings.blank_records[index];
        // In a noisy file, a single record shows no mirror even though it has one.
        let shows_single_records = of_file.iter().all(|fringe| fringe.shown.len() == 1);
        if of_file.is_empty() {
            notes.push(format!(
                "Left out \"{path}\": it has no clear mirror, repeats another file's depth, or has a mirror with \
                 fewer than {LOWEST_FREQUENCY} cycles in a record."
            ));
        } else if shows_single_records && !blank.is_empty() {
            let listed: Vec<String> = blank.iter().take(MOST_LISTED).map(u64::to_string).collect();
            notes.push(format!(
                "Left out the records of \"{path}\" that have no clear mirror, such as {}.",
                listed.join(", ")
            ));
        }
    }
    for (fringe, role) in findings.fringes.iter().zip(roles) {
        let cause = match role {
            Role::Used(_) => continue,
            Role::Aliased => "is aliased, as it lies beyond the Nyquist frequency",
            Role::Disagrees => {
                "does not agree with the other depths, and may be aliased or a second reflection"
            }
        };
        notes.push(format!(
            "Left out the peak at {:.0} cycles in \"{}\" (records {}): it {cause}.",
            fringe.frequency,
            files[fringe.file].path,
            record_numbers(fringe)
        ));
    }
    notes
}

/// A sentence for each reason to doubt the calibration.
pub fn cautions(rows: &[Row]) -> Vec<String> {
    let mut notes = Vec::new();
    let has_both_sides = rows.iter().any(|row| row.side == Side::Other);
    if has_both_sides {
        notes.push(
            "The mirrors lie on both sides of zero delay, and the dispersion corrects only one. For the other side, \
             negate the numbers in dispersion.txt."
                .into(),
        );
    }
    if rows.len() == 2 {
        let assumed = if has_both_sides {
            "opposite sides"
        } else {
            "the same side"
        };
        notes.push(format!(
            "Two depths cannot check each other. They were taken to be on {assumed} of zero delay (see \
             --both-sides), and not aliased. A third depth would confirm that."
        ));
    }
    let frequencies: Vec<f64> = rows.iter().map(|row| row.fringe.frequency).collect();
    if !has_both_sides && least(&frequencies) > 0.75 * greatest(&frequencies) {
        notes.push(
            "The depths are close together, so other depths may stay blurred. Add a distant one."
                .into(),
        );
    }
    notes
}

/// Draws every peak before and after.
pub fn draw(rows: &[Row], fft_len: usize) -> Chart {
    let heights: Vec<f64> = rows
        .iter()
        .flat_map(|row| [row.before.height_db, row.after.height_db])
        .collect();
    let lowest_db = least(&heights) - DRAWN_DB;
    let heading = Heading {
        title: "The mirror's peaks, before and after the calibration".into(),
        details: vec![
            format!("{} depths", rows.len()),
            format!("the top {DRAWN_DB} dB of each"),
            format!("fft_len={fft_len}"),
        ],
    };
    let x_scale = Scale::of_counts("bin", 0, fft_len as u64 / 2 - 1);
    let y_scale = Scale::around_values("height", Unit::Decibels, [lowest_db, greatest(&heights)]);
    let mut chart = Chart::new(heading, x_scale, y_scale);
    for row in rows {
        chart.draw_trace(0, trace(&row.before));
    }
    for row in rows {
        chart.draw_trace(1, trace(&row.after));
    }
    chart.draw_legend("peaks", ["before".into(), "after".into()]);
    chart
}

fn trace(peak: &Peak) -> Vec<TracePoint> {
    let lowest_db = peak.height_db - DRAWN_DB;
    let is_drawn = |level_db: &f64| *level_db >= lowest_db;
    // One more bin is taken at each end, so that the trace reaches its lowest level.
    let first = peak
        .levels_db
        .iter()
        .position(is_drawn)
        .unwrap_or(0)
        .saturating_sub(1);
    let last = peak.levels_db.iter().rposition(is_drawn).unwrap_or(0) + 1;
    let mut points = Vec::new();
    for (index, level_db) in peak.levels_db.iter().enumerate().take(last + 1).skip(first) {
        points.push(TracePoint {
            x: (peak.first_bin + index) as f64,
            y: level_db.max(lowest_db),
            follows_gap: false,
        });
    }
    points
}
