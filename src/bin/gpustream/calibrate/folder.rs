//! `OutputFolder`: the folder that the calibration is written to.

use std::fmt::Display;
use std::fs;
use std::path::{Path, PathBuf};

use gpustream::internal::{Error, Kind, Result};

use super::curves::Curves;
use crate::picture::Chart;

const RESAMPLE: &str = "resample.txt";
const DISPERSION: &str = "dispersion.txt";
const PICTURE: &str = "peaks.png";

pub struct OutputFolder {
    path: PathBuf,
}

impl OutputFolder {
    /// Refuses a folder whose files would be replaced, unless `overwrite` allows that. It creates nothing.
    pub fn new(path: &Path, overwrite: bool) -> Result<OutputFolder> {
        let folder = OutputFolder { path: path.into() };
        if path.exists() && !path.is_dir() {
            return Err(folder.error("it is a file"));
        }
        for name in [RESAMPLE, DISPERSION, PICTURE] {
            let file = path.join(name);
            if file.is_dir() {
                return Err(folder.error(format!("its {name} is a folder")));
            }
            if file.exists() && !overwrite {
                return Err(Error {
                    kind: Kind::File,
                    text: format!(
                        "\"{}\" exists; choose another --out, or add --overwrite",
                        file.display()
                    ),
                });
            }
        }
        Ok(folder)
    }

    pub fn write(&self, curves: &Curves, chart: &Chart) -> Result<()> {
        let resample = column(
            "The position at which to take each point, in samples from 0.",
            &curves.resample,
        );
        let dispersion = column(
            "The phase to subtract at each resampled point, in radians.",
            &curves.dispersion,
        );
        let picture = chart.to_png().map_err(|cause| self.error(cause))?;
        let files = [
            (RESAMPLE, resample),
            (DISPERSION, dispersion),
            (PICTURE, picture),
        ];

        // No file is replaced until all are written, so that a full disk cannot leave a new curve with an old phase.
        let write_all = || {
            fs::create_dir_all(&self.path)?;
            let drafts = tempfile::tempdir_in(&self.path)?;
            for (name, bytes) in &files {
                fs::write(drafts.path().join(name), bytes)?;
            }
            for (name, _) in &files {
                fs::rename(drafts.path().join(name), self.path.join(name))?;
            }
            std::io::Result::Ok(())
        };
        write_all().map_err(|cause| self.error(cause))
    }

    /// Says what was written, and how to use it.
    pub fn instructions(&self) -> String {
        format!(
            "Wrote {RESAMPLE}, {DISPERSION} and {PICTURE} to \"{}\". Use the two files together, as the keys \
             resample_file and dispersion_file, or as these flags of gpustream run:\n  \
             --process spectrum --background mean --resample-file \"{}\" --dispersion-file \"{}\"",
            self.path.display(),
            self.path.join(RESAMPLE).display(),
            self.path.join(DISPERSION).display()
        )
    }

    fn error(&self, cause: impl Display) -> Error {
        Error {
            kind: Kind::File,
            text: format!(
                "cannot write into \"{}\": {cause}; choose another --out",
                self.path.display()
            ),
        }
    }
}

/// The text of a file with a `comment`, and then one number on each line.
fn column(comment: &str, numbers: &[f64]) -> Vec<u8> {
    let mut text = format!("# {comment}\n");
    for number in numbers {
        text += &format!("{number:.6}\n");
    }
    text.into_bytes()
}
