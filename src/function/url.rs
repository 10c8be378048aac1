//! `PARSE_URL`, `URL_ENCODE` and `URL_DECODE`.
//!
//! Flink uses `java.net.URL`, which only cuts the text up. A parser that follows a standard would
//! normalize the parts, and reject other texts.

use std::net::Ipv6Addr;

use super::cast::parse::java_int;
use super::kernel::*;
use super::string::encoding::{decode_utf8, push_hex};
use super::string::is_java_whitespace;

pub(super) const FUNCTIONS: &[(&str, Bind)] = &[
    ("PARSE_URL", parse_url),
    ("URL_DECODE", |_| kernel(|it| it.map_text(|text, out| Ok(decode(text, out).is_some())))),
    ("URL_ENCODE", |_| kernel(|it| it.map(|text| Ok(Some(encode(text)))))),
];

/// Those that Java has a handler for.
const PROTOCOLS: [&str; 8] = ["http", "https", "ftp", "file", "mailto", "jar", "jrt", "jmod"];

/// They turn into a URL's delimiters under Unicode's normalization.
const LOOKALIKES: &str = "⁇⁈⁉℀℁℅℆⩴﹕﹖﹟﹫＃／：？＠";

#[derive(Default)]
struct Url<'a> {
    protocol: &'static str,
    authority: Option<&'a str>,
    user_info: Option<&'a str>,
    host: &'a str,
    /// The path and the query.
    file: &'a str,
    fragment: Option<&'a str>,
}

fn cut(text: &str, delimiter: char) -> (&str, Option<&str>) {
    text.split_once(delimiter).map_or((text, None), |(before, after)| (before, Some(after)))
}

impl<'a> Url<'a> {
    /// `None` if Java rejects the text.
    fn parse(text: &'a str) -> Result<Option<Self>> {
        let mut text = text.trim_matches(|it| it <= ' ');
        if text.get(..4).is_some_and(|start| start.eq_ignore_ascii_case("url:")) {
            text = &text[4..];
        }
        let (name, rest) = cut(text, ':');
        let protocol = PROTOCOLS.into_iter().find(|it| it.eq_ignore_ascii_case(name));
        let (Some(protocol), Some(rest)) = (protocol, rest) else { return Ok(None) };
        let (file, fragment) = cut(rest, '#');
        let url = Self { protocol, file, fragment, ..Self::default() };
        Ok(match protocol {
            "jar" => return Err(refuse("a URL with the protocol jar is not supported")),
            "mailto" if file.chars().all(is_java_whitespace) => None,
            "mailto" => Some(Self { fragment: None, ..url }),
            _ if file.starts_with("//") && !file.starts_with("////") => url.with_authority(),
            _ => Some(url),
        })
    }

    fn with_authority(self) -> Option<Self> {
        let rest = &self.file[2..];
        let (authority, file) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
        let (user_info, server) = match authority.split_once('@') {
            Some((_, server)) if server.contains('@') => (None, ""),
            Some((user_info, server)) => (Some(user_info), server),
            None => (None, authority),
        };
        let (host, port) = server.split_at(match server.starts_with('[') {
            true => server.find(']').filter(|end| is_ipv6(&server[1..*end]))? + 1,
            false => server.find(':').unwrap_or(server.len()),
        });
        let has_port = |digits: &str| digits.is_empty() || java_int(digits) >= Some(-1);
        let is_valid = (port.is_empty() || port.strip_prefix(':').is_some_and(has_port))
            && !host.contains(|it: char| it.is_ascii_control() || LOOKALIKES.contains(it));
        is_valid.then_some(Self { authority: Some(authority), user_info, host, file, ..self })
    }

    fn part(&self, name: &str) -> Option<&'a str> {
        let (path, query) = match self.file.rsplit_once('?') {
            Some((path, query)) if self.protocol == "mailto" => (path, Some(query)),
            _ => cut(self.file, '?'),
        };
        match name {
            "PROTOCOL" => Some(self.protocol),
            "AUTHORITY" => self.authority,
            "USERINFO" => self.user_info,
            "HOST" => Some(self.host),
            "FILE" => Some(self.file),
            "PATH" => Some(path),
            "QUERY" => query,
            "REF" => self.fragment,
            _ => None,
        }
    }
}

/// Java also takes a zone, and any number of leading zeros.
fn is_ipv6(text: &str) -> bool {
    let (address, zone) = cut(text, '%');
    let without_zeros = |group: &str| {
        let digits = group.trim_start_matches('0');
        let is_zero = digits.len() < group.len() && matches!(digits, "" | ":" | ".");
        format!("{}{digits}", if is_zero { "0" } else { "" })
    };
    let address: String = address.split_inclusive([':', '.']).map(without_zeros).collect();
    zone != Some("") && address.parse::<Ipv6Addr>().is_ok()
}

fn part<'a>(url: &'a str, name: &str) -> Result<Option<&'a str>> {
    Ok(Url::parse(url)?.and_then(|url| url.part(name)))
}

/// The first value of `key`, still encoded.
fn parameter<'a>(query: &'a str, key: &str) -> Option<&'a str> {
    let mut starts = [0].into_iter().chain(query.match_indices('&').map(|it| it.0 + 1));
    let rest = starts.find_map(|start| query[start..].strip_prefix(key)?.strip_prefix('='))?;
    Some(cut(rest, '&').0)
}

fn parse_url(call: &mut Call) -> Result<Kernel> {
    if call.len() == 2 {
        return kernel(|operands| operands.map(|(url, name)| part(url, name)));
    }
    kernel(|operands| {
        operands.map(|(url, name, key): (&str, &str, &str)| match name {
            "QUERY" => Ok(part(url, name)?.and_then(|query| parameter(query, key))),
            _ => Ok(None),
        })
    })
}

fn encode(text: &str) -> String {
    let mut out = String::new();
    for byte in text.bytes() {
        match byte {
            b' ' => out.push('+'),
            _ if byte.is_ascii_alphanumeric() || b"-_.*".contains(&byte) => out.push(byte.into()),
            _ => {
                out.push('%');
                push_hex(&[byte], b"0123456789ABCDEF", &mut out);
            }
        }
    }
    out
}

/// `None` if a `%` lacks its two digits.
fn decode(mut text: &str, out: &mut String) -> Option<()> {
    let mut bytes = Vec::new();
    while let Some(next) = text.chars().next() {
        text = &text[next.len_utf8()..];
        match next {
            '+' => bytes.push(b' '),
            '%' => {
                // Java allows a sign in place of the first digit.
                let (digits, rest) = text.split_at_checked(2)?;
                bytes.push(u8::try_from(i16::from_str_radix(digits, 16).ok()?).ok()?);
                text = rest;
            }
            other => bytes.extend(other.encode_utf8(&mut [0; 4]).bytes()),
        }
    }
    decode_utf8(&bytes, out);
    Some(())
}
