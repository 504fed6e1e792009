//! The files that a replay goes through: one file, or all the parts of a recording.

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use super::open_file::{Continuation, OpenFile, check_holds_samples, warn_about_samples};
use super::recorded_settings::supply_recorded_settings;
use crate::error::{Result, bail};
use crate::formats::SampleFile;
use crate::protocol::KnownSamples;
use crate::recording::paths::{file_or_parts, part_path};
use crate::settings::{ReplaySettings, Settings};
use crate::source::diagnostics::Diagnostics;

/// The files to play, which have all been checked. Only the first is kept open.
pub struct Playlist {
    first: OpenFile,
    first_path: PathBuf,
    later_paths: Vec<PathBuf>,
    settings: ReplaySettings,
    /// How the later files are read.
    format_settings: Settings,
    buffers: u64,
    has_index: bool,
    known_samples: KnownSamples,
}

impl Playlist {
    /// Opens what the key `file` names, and lets it fill in the settings that were not given.
    pub fn open(settings: &mut Settings, diagnostics: &Diagnostics) -> Result<Playlist> {
        let named_path = PathBuf::from(ReplaySettings::required_path(settings)?);
        let mut paths = file_or_parts(&named_path);
        let first_path = paths.remove(0);
        check_holds_samples(&first_path)?;

        let mut samples = SampleFile::open(&first_path, settings)?;
        samples.supply_settings(settings)?;
        let known_samples = KnownSamples {
            range: samples.code_range(),
            mean: Some(samples.mean_at_start()?),
        };
        let replay = ReplaySettings::new(settings)?;
        warn_about_samples(&samples, &replay, diagnostics);
        let mut first = OpenFile::new(&first_path, samples, &replay, diagnostics)?;
        if let Some(index) = &first.index {
            supply_recorded_settings(index.start(), settings)?;
        }
        let continuation = first.check_ending(&first_path, diagnostics)?;

        let mut playlist = Playlist {
            buffers: first.buffers(replay.geometry),
            has_index: first.index.is_some(),
            first,
            first_path,
            later_paths: Vec::new(),
            settings: replay,
            format_settings: settings.clone(),
            known_samples,
        };
        let is_in_parts = playlist.first_path != named_path;
        if is_in_parts {
            playlist.add_parts(&named_path, paths, continuation, diagnostics)?;
        }
        Ok(playlist)
    }

    /// Checks and adds the later parts of the recording at `named_path`. `continuation` is what the first part says.
    fn add_parts(
        &mut self,
        named_path: &Path,
        later_paths: Vec<PathBuf>,
        mut continuation: Continuation,
        diagnostics: &Diagnostics,
    ) -> Result<()> {
        let last_path = later_paths.last().unwrap_or(&self.first_path);
        let numbers_have_gaps = *last_path != part_path(named_path, later_paths.len() as u64);
        for path in later_paths {
            if SampleFile::counts_no_buffers(&path) {
                diagnostics.add_warning(format!(
                    "\"{}\" was cut short; try `gpustream recover` on it",
                    path.display()
                ));
                continuation = Continuation::Ends;
                continue;
            }
            let samples = SampleFile::open(&path, &self.format_settings)?;
            warn_about_samples(&samples, &self.settings, diagnostics);
            let mut part = OpenFile::new(&path, samples, &self.settings, diagnostics)?;
            if part.index.is_some() {
                self.check_same_recording(&path, &part)?;
                continuation = part.check_ending(&path, diagnostics)?;
                self.has_index = true;
            }
            self.buffers += part.buffers(self.settings.geometry);
            self.later_paths.push(path);
        }
        if numbers_have_gaps || continuation == Continuation::Continues {
            diagnostics.add_warning(format!(
                "some parts of \"{}\" are missing; the others are played",
                named_path.display()
            ));
        }
        Ok(())
    }

    /// Refuses a part whose index shows that it belongs to another recording than the first part.
    fn check_same_recording(&self, path: &Path, part: &OpenFile) -> Result<()> {
        if let Some(first_index) = &self.first.index
            && let Some(index) = &part.index
            && index.start().started_unix != first_index.start().started_unix
        {
            bail!(
                File,
                "\"{}\" is of another recording than \"{}\"; move one of them away",
                path.display(),
                self.first_path.display()
            );
        }
        Ok(())
    }

    /// How the files are replayed.
    pub fn settings(&self) -> &ReplaySettings {
        &self.settings
    }

    /// Whether any file is played with its index.
    pub fn has_index(&self) -> bool {
        self.has_index
    }

    /// What the first file says of the samples.
    pub fn known_samples(&self) -> KnownSamples {
        self.known_samples
    }

    /// The number of buffers in all files together.
    pub fn buffers(&self) -> u64 {
        self.buffers
    }

    /// Opens each file in turn and calls `play` with it, until `play` fails or gives `ControlFlow::Break`.
    pub(super) fn for_each_file(
        &mut self,
        mut play: impl FnMut(&mut OpenFile) -> Result<ControlFlow<()>>,
    ) -> Result<ControlFlow<()>> {
        if play(&mut self.first)?.is_break() {
            return Ok(ControlFlow::Break(()));
        }
        for path in &self.later_paths {
            let samples = SampleFile::open(path, &self.format_settings)?;
            // The stream was given this file's warnings when the playlist was opened.
            let mut file = OpenFile::new(path, samples, &self.settings, &Diagnostics::default())?;
            if play(&mut file)?.is_break() {
                return Ok(ControlFlow::Break(()));
            }
        }
        Ok(ControlFlow::Continue(()))
    }
}
