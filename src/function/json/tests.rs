//! The expected values are those of Flink 1.20.

use super::path::{Found, Path};
use super::*;
use crate::error::Status;
use crate::function::version::Version;

#[test]
fn a_document_is_written_again_as_jackson_writes_it() {
    for (text, expected) in [
        (r#"{"a": 1, "b": 2, "\u0061": [ ]} x"#, r#"{"a":[],"b":2}"#),
        (
            "[-0, -0.0, 1.50, 1e3, 1e400, 123456789012345678901]",
            r#"[0,-0.0,1.5,1000.0,"Infinity",123456789012345678901]"#,
        ),
        (r#"["\u001f\/\ud83d\ude00\ud83dx"]"#, r#"["\u001F/😀?x"]"#),
    ] {
        let mut out = String::new();
        Json::parse(text).unwrap().write(Version::Flink1_20, 0, &mut out).unwrap();
        assert_eq!(out, expected);
    }
}

#[test]
fn deep_nesting_is_read_but_not_written_or_searched() {
    let deep = format!(r#"{{"a": {}{}, "b": 1}}"#, "[".repeat(1000), "]".repeat(1000));
    let find = |path| Path::parse(path).unwrap().find(&deep);
    assert!(matches!(find("$.b"), Ok(Found::One(one)) if one.source() == "1"));
    let written = Json::parse(&deep).unwrap().write(Version::Flink1_20, 0, &mut String::new());
    for result in [written, find("$..b").map(drop)] {
        assert_eq!(result.unwrap_err().status(), Status::LimitExceeded);
    }
}

#[test]
fn paths_with_filters_functions_or_mistakes_are_refused() {
    for path in ["$[?(@.a)]", "$.a.length()", "$['a','b']", "$..[0]", "$.", "$.a b", "$[", ""] {
        assert!(Path::parse(path).is_err(), "{path}");
    }
}

#[test]
fn quoting_can_be_undone() {
    let text = "a/\"\n é😀";
    assert_eq!(unquote(&quote(text)), text);
}

/// The expected values are those of Flink 2.3.
#[test]
fn several_strings_are_unquoted_as_one() {
    for (text, expected) in [
        (r#""a\tb" "c\u0041""#, "a\tb\" \"cA"),
        (r#""a" \""#, r#"a" \"#),
        (r#""a" "\u+041\ud83d""#, r#"a" "A?"#),
        (r#""a" "\x""#, r#""a" "\x""#),
        (r#""a" "\u00zz""#, r#""a" "\u00zz""#),
        (r#""\x" "a""#, r#""\x" "a""#),
    ] {
        assert_eq!(unquote(text), expected);
    }
}
