//! The thread that writes a recording's buffers to disk.

use std::sync::{Arc, mpsc};

use super::ring_reader::Recorder;
use crate::error::{Result, contain};
use crate::recording::index::{BlockRow, Ending, Entry};
use crate::recording::{Calibration, Writer};

/// Room on the host for one row of each array of the recording.
pub type HostBuffer = Vec<Vec<u8>>;

/// What the fetching thread passes to the writing thread.
pub enum ToWrite {
    /// A buffer, with its line of the index and its calibration. `data` has its row of each array that has a row for
    /// each buffer.
    Buffer {
        data: HostBuffer,
        entry: Entry,
        calibration: Option<Arc<Calibration>>,
    },
    /// A block's row, with its line of the index. The row's array has this `position` in the recording and in `data`.
    Row {
        data: HostBuffer,
        position: usize,
        line: BlockRow,
    },
    /// The last line of the index.
    End(Ending),
}

/// Writes all that comes from `full`, and closes the files. Each written buffer goes back through
/// `return_empty`. Whatever fails, the buffers that were written whole are kept.
pub fn write_all(
    mut writer: Writer,
    full: mpsc::Receiver<ToWrite>,
    return_empty: mpsc::Sender<HostBuffer>,
    recorder: &Recorder,
) -> Result<()> {
    match contain(|| write_buffers(&mut writer, full, return_empty, recorder)) {
        Ok(ending) => writer.finish(ending),
        Err(failure) => {
            let _ = writer.finish(None);
            Err(failure)
        }
    }
}

/// Returns the last line of the index, or `None` if the fetching thread ended without giving one.
fn write_buffers(
    writer: &mut Writer,
    full: mpsc::Receiver<ToWrite>,
    return_empty: mpsc::Sender<HostBuffer>,
    recorder: &Recorder,
) -> Result<Option<Ending>> {
    let mut lost = 0;
    for item in full {
        match item {
            ToWrite::Buffer {
                data,
                entry,
                calibration,
            } => {
                lost += entry.before.lost;
                recorder.raise_lost_to(lost);
                writer.append_buffer(&data, entry, calibration.as_deref())?;
                recorder.count_written();
                let _ = return_empty.send(data);
            }
            ToWrite::Row {
                data,
                position,
                line,
            } => {
                writer.append_row(position, &data[position], line)?;
                let _ = return_empty.send(data);
            }
            ToWrite::End(ending) => {
                recorder.raise_lost_to(lost + ending.after.lost);
                return Ok(Some(ending));
            }
        }
    }
    Ok(None)
}
