//! Writes a recording: it replaces the old files when told to, and begins a new part whenever one is full.

use serde_json::value::RawValue;

use super::array::ArrayDescription;
use super::draft::{Draft, publish};
use super::layout::Layout;
use super::lines::{BlockRow, Ending, Entry, Start};
use super::part::Part;
use crate::error::Result;
use crate::os::Task;

/// What the index says of a calibration.
pub struct Calibration {
    /// The calibration's number.
    pub number: u64,
    /// The calibration's keys.
    pub settings: Box<RawValue>,
    /// The recorded arrays, whose units and axes a calibration can change.
    pub arrays: Vec<ArrayDescription>,
}

/// A recording that is being written. Every method may wait for the disk without a time limit.
pub struct Writer {
    layout: Layout,
    start: Start,
    part: Part,
    part_number: u64,
    /// The first part's files, until they are published.
    drafts: Vec<Draft>,
    replaces_files: bool,
    /// The number of the last calibration that the present part's index has.
    calibration: u64,
    /// Finishes the part before, so that the next buffer need not wait for that.
    finishing: Option<Task<()>>,
    /// Deletes the files that were replaced.
    deleting: Vec<Task<()>>,
}

impl Writer {
    /// Creates the first files under hidden names. Dropping the writer before [`publish`](Self::publish) deletes them.
    pub fn create(layout: Layout, mut start: Start) -> Result<Writer> {
        let replaces_files = !layout.files_to_replace(0)?.is_empty();
        start.part = layout.has_parts().then_some(0);
        let (part, drafts) = Part::create(&layout, 0, &start)?;
        part.sync()?;
        Ok(Writer {
            calibration: start.calibration,
            layout,
            start,
            part,
            part_number: 0,
            drafts,
            replaces_files,
            finishing: None,
            deleting: Vec::new(),
        })
    }

    /// Whether publishing will replace an old recording.
    pub fn replaces_files(&self) -> bool {
        self.replaces_files
    }

    /// Gives the first files their names, in place of any old recording. This comes before the first buffer.
    pub fn publish(&mut self) -> Result<()> {
        let drafts = std::mem::take(&mut self.drafts);
        self.publish_part(drafts)?;
        self.part.start_committing(None)
    }

    fn publish_part(&mut self, drafts: Vec<Draft>) -> Result<()> {
        let old = self.layout.files_to_replace(self.part_number)?;
        let moved_aside = publish(drafts, &old)?;
        if !moved_aside.is_empty() {
            self.deleting.push(Task::spawn("gpustream-disk", move || {
                drop(moved_aside);
                Ok(())
            })?);
        }
        Ok(())
    }

    /// Appends a buffer: its row of each array that has a row for each buffer, and its line. `data` has the rows by the
    /// arrays' positions. `calibration` is the one that the line names, and is written if the part does not have it yet.
    pub fn append_buffer(
        &mut self,
        data: &[Vec<u8>],
        mut entry: Entry,
        calibration: Option<&Calibration>,
    ) -> Result<()> {
        if self.layout.part_is_full(self.part.data_bytes()) {
            self.begin_next_part()?;
        }
        if let Some(calibration) = calibration
            && calibration.number != self.calibration
        {
            self.calibration = calibration.number;
            entry.settings = Some(calibration.settings.clone());
            if calibration.arrays != self.start.arrays {
                entry.arrays = Some(calibration.arrays.clone());
            }
        }
        self.part.append_buffer(data, &entry)
    }

    /// Appends a block's row to the array at this `position`. The row must be a result of the latest buffer, and goes
    /// into that buffer's part.
    pub fn append_row(&mut self, position: usize, bytes: &[u8], line: BlockRow) -> Result<()> {
        self.part.append_row(position, bytes, line)
    }

    fn begin_next_part(&mut self) -> Result<()> {
        self.wait_for_part_before()?;
        self.part_number += 1;
        self.start.part = Some(self.part_number);
        self.calibration = self.start.calibration;
        let (mut next, drafts) = Part::create(&self.layout, self.part_number, &self.start)?;
        self.publish_part(drafts)?;
        next.start_committing(Some(&self.part))?;
        let full = std::mem::replace(&mut self.part, next);
        let ending = Ending {
            continues: true,
            ..Ending::default()
        };
        self.finishing = Some(Task::spawn("gpustream-disk", move || {
            full.finish(Some(ending))
        })?);
        Ok(())
    }

    fn wait_for_part_before(&mut self) -> Result<()> {
        match self.finishing.take() {
            Some(finishing) => finishing.wait(),
            None => Ok(()),
        }
    }

    /// Keeps every whole row. Without an `ending`, the recording counts as cut short.
    pub fn finish(mut self, ending: Option<Ending>) -> Result<()> {
        let part_before = self.wait_for_part_before();
        let last_part = self.part.finish(ending);
        for deleting in self.deleting {
            deleting.wait()?;
        }
        part_before.and(last_part)
    }
}
