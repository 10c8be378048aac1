//! Records that are written in any order of key groups, and read back one group after another.
//!
//! Each few megabytes of them become a *run*: one block for each group that has records, in the order
//! of the groups. Runs lie in memory, or in a scratch file that has no name and goes with its last reader.

use std::collections::VecDeque;
use std::fs::{File, Permissions};
use std::io;
use std::ops::Range;
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::wire::{Sink, Writer};
use crate::error::{Error, Result};

const RUN_BYTES: usize = 2 << 20;

/// A run in memory is cut into pages of about this size, so that it is freed as it is read.
const PAGE_BYTES: usize = 32 << 10;

/// For a larger write the kernel takes large pages, which a virtual machine must first get from its host.
const WRITE_BYTES: usize = 32 << 10;

/// A block follows its length and its group. In a file, the checksums of the block and of all three
/// come between.
const PAGE_HEADER_BYTES: usize = 8;
const FILE_HEADER_BYTES: usize = 16;

struct SpoolFile {
    file: File,
    directory: PathBuf,
}

impl SpoolFile {
    fn new(directory: &Path) -> Result<Self> {
        let file = tempfile::tempfile_in(directory)
            .and_then(|file| file.set_permissions(Permissions::from_mode(0o600)).map(|()| file));
        let file = file.map_err(|cause| Error::disk(directory, &cause))?;
        Ok(Self { file, directory: directory.into() })
    }

    fn error(&self, cause: &io::Error) -> Error {
        Error::disk(&self.directory, cause)
    }

    fn damaged(&self) -> Error {
        self.error(&io::Error::new(io::ErrorKind::InvalidData, "a scratch file in it is damaged"))
    }

    fn read(&self, bytes: &mut [u8], offset: u64) -> Result<()> {
        self.file.read_exact_at(bytes, offset).map_err(|cause| self.error(&cause))
    }

    /// The header at `offset`, and the checksum of its block.
    fn header(&self, offset: u64) -> Result<(BlockHeader, u32)> {
        let mut bytes = [0; FILE_HEADER_BYTES];
        self.read(&mut bytes, offset)?;
        let sums: [u32; 2] = bytemuck::pod_read_unaligned(&bytes[PAGE_HEADER_BYTES..]);
        match sums == checksums(&bytes, sums[0]) {
            true => Ok((BlockHeader::read(&bytes), sums[0])),
            false => Err(self.damaged()),
        }
    }

    /// Fills in the checksums of `blocks`, writes them from `offset` on, and returns where they are.
    fn write(&self, blocks: &mut [u8], offset: u64) -> Result<Range<u64>> {
        let mut rest = &mut *blocks;
        while let Some(header) = rest.split_off_mut(..FILE_HEADER_BYTES) {
            let block;
            (block, rest) = rest.split_at_mut(BlockHeader::read(header).len);
            let sums = checksums(header, crc32fast::hash(block));
            header[PAGE_HEADER_BYTES..].copy_from_slice(bytemuck::bytes_of(&sums));
        }
        for (piece, offset) in blocks.chunks(WRITE_BYTES).zip((offset..).step_by(WRITE_BYTES)) {
            self.file.write_all_at(piece, offset).map_err(|cause| self.error(&cause))?;
        }
        Ok(offset..offset + blocks.len() as u64)
    }
}

#[derive(Clone, Copy)]
struct BlockHeader {
    group: u16,
    len: usize,
}

impl BlockHeader {
    fn write(self, bytes: &mut [u8]) {
        let word = (self.len as u64) << 16 | u64::from(self.group);
        bytes[..PAGE_HEADER_BYTES].copy_from_slice(&word.to_ne_bytes());
    }

    fn read(bytes: &[u8]) -> Self {
        let word: u64 = bytemuck::pod_read_unaligned(&bytes[..PAGE_HEADER_BYTES]);
        Self { group: word as u16, len: (word >> 16) as usize }
    }
}

/// The two checksums in a file's header, the second of which covers the first.
fn checksums(header: &[u8], of_block: u32) -> [u32; 2] {
    let mut hasher = crc32fast::Hasher::new_with_initial(of_block);
    hasher.update(&header[..PAGE_HEADER_BYTES]);
    [of_block, hasher.finalize()]
}

/// Blocks in the order of their groups. Reading takes them off its front, and a clone has its own.
#[derive(Clone)]
pub(super) struct Run(Blocks);

#[derive(Clone)]
enum Blocks {
    InMemory { pages: VecDeque<Arc<Vec<u8>>>, offset: usize },
    InFile { file: Arc<SpoolFile>, unread: Range<u64>, next: Option<(BlockHeader, u32)> },
}

impl Run {
    /// Makes `block` that of `group`, if it is the next, and returns whether it is.
    pub fn take(&mut self, group: u16, block: &mut Vec<u8>) -> Result<bool> {
        match &mut self.0 {
            Blocks::InMemory { pages, offset } => {
                let Some(page) = pages.front() else { return Ok(false) };
                let header = BlockHeader::read(&page[*offset..]);
                if header.group != group {
                    return Ok(false);
                }
                page[*offset + PAGE_HEADER_BYTES..][..header.len].clone_into(block);
                *offset += PAGE_HEADER_BYTES + header.len;
                if *offset == page.len() {
                    pages.pop_front();
                    *offset = 0;
                }
            }
            Blocks::InFile { unread, .. } if unread.is_empty() => return Ok(false),
            Blocks::InFile { file, unread, next } => {
                let (header, checksum) = next.map_or_else(|| file.header(unread.start), Ok)?;
                *next = Some((header, checksum));
                if header.group != group {
                    return Ok(false);
                }
                block.resize(header.len, 0);
                file.read(block, unread.start + FILE_HEADER_BYTES as u64)?;
                if crc32fast::hash(block) != checksum {
                    return Err(file.damaged());
                }
                unread.start += (FILE_HEADER_BYTES + header.len) as u64;
                *next = None;
            }
        }
        Ok(true)
    }
}

pub(super) struct Spool {
    /// Where its file goes, if it is to have one.
    directory: Option<PathBuf>,
    file: Option<Arc<SpoolFile>>,
    file_len: u64,
    runs: Vec<Run>,
    run_bytes: u64,
    /// The records that are in no run yet, and each place at which their group changes.
    buffer: Writer,
    starts: Vec<(u16, u32)>,
}

impl Spool {
    pub fn new(directory: Option<&Path>) -> Self {
        Self {
            directory: directory.map(Path::to_owned),
            file: None,
            file_len: 0,
            runs: Vec::new(),
            run_bytes: 0,
            buffer: Writer::new(usize::MAX),
            starts: Vec::new(),
        }
    }

    /// The bytes of all records.
    pub fn len(&self) -> u64 {
        self.run_bytes + self.buffer.len() as u64
    }

    /// The buffered records as blocks, each after `header_bytes`, in pages of about `page_bytes`.
    /// Gives nothing if there is not the memory.
    fn sorted(&self, header_bytes: usize, page_bytes: usize) -> Option<Vec<Vec<u8>>> {
        let records = self.buffer.written()?;
        let ends = self.starts.iter().skip(1).map(|&(_, start)| start as usize);
        let stretches = self.starts.iter().zip(ends.chain([records.len()]));
        let stretches =
            stretches.map(|(&(group, start), end)| (usize::from(group), start as usize..end));
        let mut lens = vec![0; usize::from(self.starts.iter().map(|start| start.0).max()?) + 1];
        stretches.clone().for_each(|(group, range)| lens[group] += range.len());

        // For each group, its page and the place there for its next record.
        let (mut places, mut page_lens) = (vec![(0, 0); lens.len()], vec![0]);
        for (place, &len) in places.iter_mut().zip(&lens).filter(|(_, len)| **len > 0) {
            if page_lens[page_lens.len() - 1] >= page_bytes {
                page_lens.push(0);
            }
            let page = page_lens.len() - 1;
            *place = (page, page_lens[page] + header_bytes);
            page_lens[page] += header_bytes + len;
        }
        let zeros = |len| {
            let mut page = Vec::new();
            page.try_reserve_exact(len).ok()?;
            page.resize(len, 0);
            Some(page)
        };
        let mut pages: Vec<Vec<u8>> = page_lens.into_iter().map(zeros).collect::<Option<_>>()?;
        for (group, &len) in lens.iter().enumerate().filter(|(_, len)| **len > 0) {
            let (page, start) = places[group];
            BlockHeader { group: group as u16, len }
                .write(&mut pages[page][start - header_bytes..]);
        }
        for (group, range) in stretches {
            let (page, start) = places[group];
            places[group].1 += range.len();
            pages[page][start..][..range.len()].copy_from_slice(&records[range]);
        }
        Some(pages)
    }

    #[cold]
    fn flush(&mut self) -> Result<()> {
        if self.buffer.written().is_some_and(<[u8]>::is_empty) {
            return Ok(());
        }
        let lacks_memory = || {
            Error::limit_exceeded(
                "there is not enough memory for the checkpoint; set spill_directory",
            )
        };
        let run = if let Some(directory) = &self.directory {
            let file = match &self.file {
                Some(file) => file.clone(),
                None => self.file.insert(Arc::new(SpoolFile::new(directory)?)).clone(),
            };
            let page = self.sorted(FILE_HEADER_BYTES, usize::MAX).and_then(|mut it| it.pop());
            let unread = file.write(&mut page.ok_or_else(lacks_memory)?, self.file_len)?;
            self.file_len = unread.end;
            Blocks::InFile { file, unread, next: None }
        } else {
            let pages = self.sorted(PAGE_HEADER_BYTES, PAGE_BYTES).ok_or_else(lacks_memory)?;
            Blocks::InMemory { pages: pages.into_iter().map(Arc::new).collect(), offset: 0 }
        };
        self.runs.push(Run(run));
        self.run_bytes += self.buffer.len() as u64;
        // A long record must not leave its room behind.
        match self.buffer.len() > 2 * RUN_BYTES {
            true => self.buffer = Writer::new(usize::MAX),
            false => self.buffer.clear(),
        }
        self.starts.clear();
        Ok(())
    }

    /// All records, in runs from the oldest to the newest.
    pub fn finish(mut self) -> Result<Vec<Run>> {
        self.flush()?;
        Ok(self.runs)
    }
}

impl Sink for Spool {
    #[inline]
    fn writer(&mut self, group: u16) -> Result<&mut Writer> {
        if self.buffer.len() >= RUN_BYTES {
            self.flush()?;
        }
        if self.starts.last().is_none_or(|&(last, _)| last != group) {
            self.starts.push((group, self.buffer.len() as u32));
        }
        Ok(&mut self.buffer)
    }
}
