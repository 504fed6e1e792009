//! The files that the source `file` plays: one file, or all the parts of a recording.

use std::path::{Path, PathBuf};

use super::Diagnostics;
use super::history::{check_ending, open_index, supply_facts};
use crate::error::{Result, bail};
use crate::formats::SampleFile;
use crate::protocol::KnownSamples;
use crate::recording::index::Index;
use crate::recording::paths::{file_or_parts, part_path};
use crate::settings::{Key, Settings};

/// A file of samples, with its index if it is a recording.
pub struct OpenFile {
    pub samples: SampleFile,
    pub index: Option<Index>,
}

/// The files to play, which have all been checked. Only the first is kept open.
pub struct Playlist {
    first: OpenFile,
    later: Vec<PathBuf>,
    settings: Settings,
    buffers: u64,
    has_index: bool,
    known_samples: KnownSamples,
}

impl Playlist {
    /// Opens what the key `file` names, and lets it supply the settings that were not given.
    pub fn open(settings: &mut Settings, diagnostics: &Diagnostics) -> Result<Playlist> {
        if settings.given(Key::File).is_none() {
            bail!(
                Value,
                "source=file needs a file; set the key file to the path of a recording, or of a .npy, WAV, SigMF or raw file"
            );
        }
        let named = PathBuf::from(settings.text(Key::File));
        let mut paths = file_or_parts(&named);
        let first_path = paths.remove(0);
        let mut samples = SampleFile::open(&first_path, settings)?;
        samples.supply_settings(settings)?;
        let known_samples = KnownSamples {
            range: samples.code_range(),
            mean: Some(samples.mean_at_start()?),
        };
        warn_of_samples_left_out(&samples, settings, diagnostics)?;
        let mut first = OpenFile {
            index: open_index(&first_path, &samples, settings, diagnostics)?,
            samples,
        };
        let mut continues = false;
        if let Some(index) = &mut first.index {
            supply_facts(index.start(), settings)?;
            continues = check_ending(&first_path, &first.samples, index, diagnostics)?;
        }
        let buffers = buffers_in(&first.samples, settings)?;
        let has_index = first.index.is_some();
        let mut playlist = Playlist {
            first,
            later: Vec::new(),
            settings: settings.clone(),
            buffers,
            has_index,
            known_samples,
        };
        if first_path != named {
            playlist.add_parts(&named, first_path, paths, continues, diagnostics)?;
        }
        Ok(playlist)
    }

    /// Checks and adds the `later` parts of the recording `named`. `continues` is what the first part says.
    fn add_parts(
        &mut self,
        named: &Path,
        first: PathBuf,
        later: Vec<PathBuf>,
        mut continues: bool,
        diagnostics: &Diagnostics,
    ) -> Result<()> {
        let count = later.len() as u64 + 1;
        let none_skipped = *later.last().unwrap_or(&first) == part_path(named, count - 1);
        let started = self
            .first
            .index
            .as_ref()
            .map(|index| index.start().started_unix);
        for path in later {
            if SampleFile::counts_no_buffers(&path) {
                diagnostics.add_warning(format!(
                    "\"{}\" was cut short; try `gpustream recover` on it",
                    path.display()
                ));
                continues = false;
                continue;
            }
            let samples = SampleFile::open(&path, &self.settings)?;
            warn_of_samples_left_out(&samples, &self.settings, diagnostics)?;
            if let Some(mut index) = open_index(&path, &samples, &self.settings, diagnostics)? {
                if started.is_some_and(|started| started != index.start().started_unix) {
                    let name = path.display();
                    bail!(
                        File,
                        "\"{name}\" is of another recording than \"{}\"; move one of them away",
                        first.display()
                    );
                }
                continues = check_ending(&path, &samples, &mut index, diagnostics)?;
                self.has_index = true;
            }
            self.buffers += buffers_in(&samples, &self.settings)?;
            self.later.push(path);
        }
        if continues || !none_skipped {
            diagnostics.add_warning(format!(
                "some parts of \"{}\" are missing; the others are played",
                named.display()
            ));
        }
        Ok(())
    }

    /// Whether any file is played with its index.
    pub fn has_index(&self) -> bool {
        self.has_index
    }

    /// What the first file says of the samples.
    pub fn known_samples(&self) -> KnownSamples {
        self.known_samples
    }

    /// The buffers in all files together.
    pub fn buffers(&self) -> u64 {
        self.buffers
    }

    /// Calls `play` with each file in turn, for as long as it says to go on. Says whether it always did.
    pub fn play_each(
        &mut self,
        mut play: impl FnMut(&mut OpenFile) -> Result<bool>,
    ) -> Result<bool> {
        if !play(&mut self.first)? {
            return Ok(false);
        }
        for path in &self.later {
            let samples = SampleFile::open(path, &self.settings)?;
            // Any warning was given at open.
            let index = open_index(path, &samples, &self.settings, &Diagnostics::default())?;
            if !play(&mut OpenFile { samples, index })? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

fn buffers_in(file: &SampleFile, settings: &Settings) -> Result<u64> {
    Ok(file
        .samples()
        .div_ceil(settings.geometry()?.samples() as u64))
}

fn warn_of_samples_left_out(
    file: &SampleFile,
    settings: &Settings,
    diagnostics: &Diagnostics,
) -> Result<()> {
    let line = settings.geometry()?.line_samples() as u64;
    let left_over = file.samples() % line;
    for warning in file.warnings() {
        diagnostics.add_warning(warning.clone());
    }
    if left_over > 0 && settings.text(Key::Process) != "none" {
        diagnostics.add_warning(format!(
            "\"{}\" ends inside a line of {line} samples, so its last {left_over} are in an invalid line, which results \
             leave out; check record_len and nof_rec_line",
            file.name()
        ));
    }
    Ok(())
}
