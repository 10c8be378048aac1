//! The meanings in the last few schemas that came within messages. Every message repeats its
//! schema, which is most of its bytes, so a known one is only compared, not parsed.

use super::meaning::Meanings;

#[derive(Default)]
pub struct RecentSchemas {
    /// The text of each, and the newest last.
    known: Vec<(Box<[u8]>, Meanings)>,
}

impl RecentSchemas {
    const KEPT: usize = 64;
    const KEPT_BYTES: usize = 16 << 20;

    /// The index and the length of the schema that `bytes` start with.
    #[inline]
    pub fn find(&self, bytes: &[u8]) -> Option<(usize, usize)> {
        let index = self.known.iter().rposition(|(text, _)| bytes.starts_with(text))?;
        Some((index, self.known[index].0.len()))
    }

    /// Gives the new schema's index. Those of the others may change.
    pub fn add(&mut self, text: &[u8], meanings: Meanings) -> usize {
        let mut bytes = self.known.iter().map(|(text, _)| text.len()).sum::<usize>();
        while self.known.len() >= Self::KEPT || bytes > Self::KEPT_BYTES {
            bytes -= self.known.remove(0).0.len();
        }
        self.known.push((text.into(), meanings));
        self.known.len() - 1
    }

    pub fn meanings(&self, index: usize) -> &Meanings {
        &self.known[index].1
    }
}
