//! Names a function of Rust's library in the same way under both manglings.

const CRATES: [&str; 3] = ["core::", "alloc::", "std::"];
const INTEGERS: [&str; 12] =
    ["i8", "i16", "i32", "i64", "i128", "isize", "u8", "u16", "u32", "u64", "u128", "usize"];
const OTHER_PRIMITIVES: [&str; 6] = ["bool", "char", "str", "&str", "f32", "f64"];

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct RustName {
    /// The type, or for a free function its module, without the path.
    pub subject: String,
    /// The function, or the trait of a method called `fmt`.
    item: String,
}

impl RustName {
    pub fn of(symbol: &str) -> Option<RustName> {
        let path = format!("{:#}", rustc_demangle::try_demangle(symbol).ok()?);
        let is_library = |path: &str| CRATES.iter().any(|it| path.starts_with(it));
        // Only a panic is the same for all its type arguments.
        let generic = path.split_once("::<").filter(|it| it.0.starts_with("core::panicking::"));
        let (owner, function) = generic.map_or(&*path, |it| it.0).rsplit_once("::")?;
        let (ty, of_trait) = match owner.split_once("::<impl ") {
            Some((module, rest)) if is_library(module) => {
                let rest = rest.strip_suffix('>')?;
                rest.split_once(" for ").map_or((rest, None), |(of_trait, ty)| (ty, Some(of_trait)))
            }
            _ => {
                let inner =
                    owner.strip_prefix('<').and_then(|it| it.strip_suffix('>')).unwrap_or(owner);
                inner
                    .split_once(" as ")
                    .map_or((inner, None), |(ty, of_trait)| (ty, Some(of_trait)))
            }
        };
        let is_primitive = INTEGERS.contains(&ty) || OTHER_PRIMITIVES.contains(&ty);
        if !(is_primitive || is_library(ty) && !ty.trim_end_matches("<u8>").contains('<'))
            || !of_trait.is_none_or(is_library)
        {
            return None;
        }
        let last = |path: &str| {
            let name = path.rsplit("::").next().unwrap_or_default();
            name.replace("&str", "str_ref").replace("<u8>", "_u8")
        };
        Some(RustName {
            subject: last(ty),
            item: last(of_trait.filter(|_| function == "fmt").unwrap_or(function)),
        })
    }

    /// Its name in the table, where the types that behave alike share a row.
    pub fn row(&self) -> String {
        let subject = match &*self.subject {
            ty if INTEGERS.contains(&ty) && self.item != "_fmt" => "integer",
            "f32" | "f64" => "float",
            subject => subject,
        };
        format!("rust.{subject}.{}", self.item)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_manglings_give_one_row() {
        let row = |symbol| RustName::of(symbol).map(|it| it.row());
        for symbol in [
            "_RNvXs9_NtNtNtCsgEmfK2I1SDS_4core3fmt3num3implNtB9_7Display3fmt",
            "_ZN4core3fmt3num3imp52_$LT$impl$u20$core..fmt..Display$u20$for$u20$i32$GT$3fmt17h0123456789abcdefE",
        ] {
            assert_eq!(row(symbol).unwrap(), "rust.integer.Display");
        }
        assert_eq!(
            row("_ZN3std2io5stdio6_print17h0123456789abcdefE").unwrap(),
            "rust.stdio._print"
        );
        assert_eq!(row("_ZN4mine5stdio6_print17h0123456789abcdefE"), None);
    }
}
