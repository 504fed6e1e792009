//! The flags of `gpustream calibrate`, and its course from reading the files to writing the calibration.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Arg, ArgMatches, Command, value_parser};
use gpustream::internal::{Error, Key, Kind, Result, SETTINGS, Settings};

use super::consensus::{self, Consensus, LEAST_SEPARATION};
use super::curves::Curves;
use super::folder::OutputFolder;
use super::fringe::Fringe;
use super::model::Side;
use super::peaks::{self, Peak};
use super::records::{self, FileRecords};
use super::report::{self, Row};
use super::ridge::LOWEST_FREQUENCY;
use super::search::{Findings, search};
use crate::options::{self, switch};
use crate::output::print_line;

/// Unless `fft_len` is given, the peaks are measured with about this many bins for each cycle in a record.
const OVERSAMPLING: usize = 8;
/// A calibrated mirror is no wider than this many cycles in a record, even if the source lights only a fifth of it.
const WIDEST_PEAK: f64 = 12.0;

/// Whether the key with this name says how a file is read.
fn is_file_key(name: &str) -> bool {
    match name {
        "file_loop" | "file_recorded_pace" => false,
        "record_len" | "stream_channels" | "nof_rec_line" | "nof_lines_buf" => true,
        _ => name.starts_with("file_"),
    }
}

/// Whether the key with this name says how the peaks are measured.
fn is_spectrum_key(name: &str) -> bool {
    name.starts_with("window") || matches!(name, "fft_len" | "interpolation")
}

/// The keys of `settings` whose names `is_wanted` accepts.
fn only(settings: &Settings, is_wanted: fn(&str) -> bool) -> Settings {
    let mut wanted = Settings::default();
    for setting in SETTINGS.iter().filter(|setting| is_wanted(setting.name)) {
        wanted.copy(setting.key, settings);
    }
    wanted
}

pub fn command() -> Command {
    let files = Arg::new("files")
        .value_name("FILE")
        .num_args(1..)
        .required(true)
        .help("Recordings of a mirror at two or more depths: several files, or one with several depths.");
    let out = Arg::new("out")
        .long("out")
        .value_name("FOLDER")
        .value_parser(value_parser!(PathBuf))
        .required(true)
        .help(
            "The folder for resample.txt, dispersion.txt and peaks.png. It is created if need be.",
        );
    let channel = Arg::new("channel")
        .long("channel")
        .value_name("N")
        .value_parser(value_parser!(usize))
        .help("The channel with the fringes, from 0. It is needed if the files have several.");
    let both_sides = switch(
        "both-sides",
        "Says that the mirrors are on opposite sides of zero delay. Only two depths need it; more show their sides.",
    );
    let overwrite = switch("overwrite", "Replaces the files of an earlier calibration.");
    let command = Command::new("calibrate")
        .about("Finds the resampling curve and the dispersion from recordings of a mirror")
        .after_help(
            "The window, the interpolation and the FFT's length change only the figures that are printed and drawn. \
             Here, the default length is 8 times the least power of two that holds a record. \
             Keys that have no flag here are ignored in --config and --set.",
        )
        .args([files, out, channel, both_sides, overwrite]);
    options::with_settings(command, |name| is_file_key(name) || is_spectrum_key(name))
}

/// Finds the model, or else says why the files give none.
fn find_model(findings: &Findings, record_len: usize, both_sides: bool) -> Result<Consensus> {
    let refuse = |text: String| Error {
        kind: Kind::Value,
        text,
    };
    let one_depth = |frequency: f64| {
        refuse(format!(
            "the files show a peak at one depth only, near {frequency:.0} cycles in a record, and one depth cannot tell \
             the resampling curve from the dispersion; add a recording of a clear mirror at a very different depth"
        ))
    };
    let (Some(shallowest), Some(deepest)) = (findings.fringes.first(), findings.fringes.last())
    else {
        let mut text = String::from("the files show no clear mirror");
        if let Some(frequency) = findings.strongest_frequency {
            text += &format!(
                " that changes its depth: the peak near {frequency:.0} cycles in a record is a mirror at one depth \
                 only, or is no mirror"
            );
        }
        return Err(refuse(format!(
            "{text}; record a single reflector at two or more depths, each with {LOWEST_FREQUENCY} to {} cycles in a \
             record, and check --channel and that the records have {record_len} samples",
            record_len / 2
        )));
    };
    if deepest.frequency - shallowest.frequency < LEAST_SEPARATION {
        return Err(one_depth(shallowest.frequency));
    }
    consensus::find(&findings.fringes, record_len, both_sides).ok_or_else(|| {
        refuse(format!(
            "the files show no clear mirror: their {} peaks fit no one resampling curve and dispersion; record a \
             single reflector below the Nyquist frequency, and change nothing but its depth",
            findings.fringes.len()
        ))
    })
}

/// Measures the peak of each of the `used` mirrors, without the `curves` and with them.
fn measure_rows<'a>(
    used: &[(&'a Fringe<'a>, Side)],
    curves: &Curves,
    settings: &Settings,
    fft_len: usize,
) -> Result<Vec<Row<'a>>> {
    let fringes: Vec<&Fringe> = used.iter().map(|(fringe, _)| *fringe).collect();
    let neutral = Curves::neutral(curves.resample.len());
    let before = peaks::measure(&fringes, &neutral, settings, fft_len)?;
    let after = peaks::measure(&fringes, curves, settings, fft_len)?;
    let mut rows = Vec::new();
    for (&(fringe, side), (before, after)) in used.iter().zip(before.into_iter().zip(after)) {
        rows.push(Row {
            fringe,
            side,
            before,
            after,
        });
    }
    Ok(rows)
}

/// Refuses a calibration whose own peaks do not look like those of a mirror.
fn check_peaks(rows: &[Row], bins_per_cycle: f64) -> Result<()> {
    let corrected = rows.iter().filter(|row| row.side == Side::Corrected);
    let peaks: Vec<&Peak> = corrected.map(|row| &row.after).collect();
    let widest = WIDEST_PEAK * bins_per_cycle;
    let wide = peaks.iter().filter(|peak| peak.width > widest).count();
    let cause = if 2 * wide >= peaks.len() {
        "their peaks stay wide after the best calibration"
    } else if peaks.iter().all(|peak| peak.is_crowded) {
        "every peak has other reflectors close to it"
    } else {
        return Ok(());
    };
    Err(Error {
        kind: Kind::Value,
        text: format!(
            "the files show no clear mirror: {cause}; record a single reflector, held still at each depth"
        ),
    })
}

pub fn run(matches: &ArgMatches) -> Result<ExitCode> {
    let out = matches
        .get_one::<PathBuf>("out")
        .expect("clap requires --out");
    let folder = OutputFolder::new(out, matches.get_flag("overwrite"))?;
    let settings = options::settings(matches)?;
    let paths: Vec<String> = matches
        .get_many("files")
        .unwrap_or_default()
        .cloned()
        .collect();
    let channel = matches.get_one::<usize>("channel").copied();

    let files: Vec<FileRecords> =
        records::read_all(&paths, &only(&settings, is_file_key), channel)?;
    let record_len = files[0].record_len;
    let findings = search(&files);
    let consensus = find_model(&findings, record_len, matches.get_flag("both-sides"))?;
    let used = consensus::used_mirrors(&findings.fringes, &consensus.roles);
    let (strongest, _) = used
        .iter()
        .max_by(|(one, _), (other, _)| one.strength().total_cmp(&other.strength()))
        .expect("a model has two or more mirrors");
    let curves = Curves::new(&consensus.model, strongest, record_len);

    let fft_len = match settings.count(Key::FftLen) {
        0 => OVERSAMPLING * record_len.next_power_of_two(),
        given => given,
    };
    let rows = measure_rows(&used, &curves, &only(&settings, is_spectrum_key), fft_len)?;
    check_peaks(&rows, fft_len as f64 / record_len as f64)?;
    folder.write(&curves, &report::draw(&rows, fft_len))?;

    print_line(&report::table(&rows, &files, fft_len));
    print_line("");
    for note in report::left_out(&files, &findings, &consensus.roles) {
        print_line(&note);
    }
    for note in report::cautions(&rows) {
        print_line(&note);
    }
    print_line(&folder.instructions());
    Ok(ExitCode::SUCCESS)
}
