//! The code object's metadata, as MessagePack for the note and as YAML for the assembler.

use std::borrow::Cow;
use std::fmt::Write;

pub(super) enum Node<'a> {
    Bool(bool),
    Number(u32),
    Text(Cow<'a, str>),
    List(Vec<Node<'a>>),
    Map(Vec<(&'static str, Node<'a>)>),
}

impl From<u32> for Node<'_> {
    fn from(number: u32) -> Self {
        Self::Number(number)
    }
}

impl<'a> From<&'a str> for Node<'a> {
    fn from(text: &'a str) -> Self {
        Self::Text(text.into())
    }
}

impl<'a> Node<'a> {
    /// A map with its keys sorted, as LLVM writes one.
    pub fn map(mut entries: Vec<(&'static str, Self)>) -> Self {
        entries.sort_unstable_by_key(|entry| entry.0);
        Self::Map(entries)
    }

    pub fn pack(&self, out: &mut Vec<u8>) -> Result<(), rmp::encode::ValueWriteError> {
        match self {
            Self::Bool(value) => {
                rmp::encode::write_bool(out, *value).map_err(rmp::encode::ValueWriteError::InvalidMarkerWrite)
            }
            Self::Number(number) => rmp::encode::write_uint(out, (*number).into()).map(drop),
            Self::Text(text) => rmp::encode::write_str(out, text),
            Self::List(items) => {
                rmp::encode::write_array_len(out, items.len() as u32)?;
                items.iter().try_for_each(|item| item.pack(out))
            }
            Self::Map(entries) => {
                rmp::encode::write_map_len(out, entries.len() as u32)?;
                entries
                    .iter()
                    .try_for_each(|(key, value)| rmp::encode::write_str(out, key).and_then(|()| value.pack(out)))
            }
        }
    }

    /// Writes the node after a key or a dash. Its own lines start at `indent`.
    pub fn yaml(&self, indent: usize, out: &mut String) {
        let _ = match self {
            Self::Bool(value) => write!(out, " {value}"),
            Self::Number(number) => write!(out, " {number}"),
            // Without the tag, the assembler would read a name such as `n` or `1` as a boolean or a number.
            Self::Text(text)
                if text.len() > 5
                    && text.starts_with(char::is_alphabetic)
                    && text.chars().all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c))
                    && text.contains(['_', '.', '-']) =>
            {
                write!(out, " {text}")
            }
            Self::Text(text) => {
                out.push_str(" !str \"");
                text.chars().for_each(|c| {
                    if c.is_ascii_alphanumeric() || "_.-+:$".contains(c) {
                        out.push(c)
                    } else {
                        _ = write!(out, "\\U{:08x}", u32::from(c))
                    }
                });
                write!(out, "\"")
            }
            Self::List(items) if items.is_empty() => write!(out, " []"),
            Self::List(items) => {
                items.iter().try_for_each(|item| write!(out, "\n{:indent$}-", "").map(|()| item.yaml(indent + 2, out)))
            }
            Self::Map(entries) => entries.iter().enumerate().try_for_each(|(index, (key, value))| {
                let continues_dash = index == 0 && out.ends_with('-') && indent != 0;
                if continues_dash { write!(out, " {key}:") } else { write!(out, "\n{:indent$}{key}:", "") }
                    .map(|()| value.yaml(indent + 2, out))
            }),
        };
    }
}
