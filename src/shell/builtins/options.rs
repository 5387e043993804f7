//! The options of `cat`, `diff`, `mkdir` and `rm`, read as GNU's getopt does.

/// Options, named by their letter or long name, and operands.
#[derive(Default)]
pub(super) struct Parsed<'a> {
    options: Vec<(&'a str, &'a str)>,
    pub(super) operands: Vec<&'a str>,
}

impl<'a> Parsed<'a> {
    /// `letters` is getopt's: a letter before `:` takes a value. `long` may be abbreviated.
    pub(super) fn new(
        args: &'a [String],
        letters: &str,
        long: Option<&'a str>,
    ) -> Result<Self, String> {
        let mut parsed = Self::default();
        let mut args = args.iter().map(String::as_str);
        while let Some(arg) = args.next() {
            let unknown = || format!("this shell's version has no option `{arg}`");
            if arg == "--" {
                parsed.operands.extend(&mut args);
            } else if let Some(name) = arg.strip_prefix("--") {
                parsed
                    .options
                    .push((long.filter(|long| long.starts_with(name)).ok_or_else(unknown)?, ""));
            } else if let Some(mut cluster) = arg.strip_prefix('-').filter(|rest| !rest.is_empty())
            {
                while let Some(letter) = cluster.chars().next() {
                    let (_, after) =
                        letters.split_once(letter).filter(|_| letter != ':').ok_or_else(unknown)?;
                    let (name, rest) = cluster.split_at(1);
                    let value = match (after.starts_with(':'), rest) {
                        (false, _) => "",
                        (true, "") => args.next().ok_or(format!("`-{name}` needs a value"))?,
                        (true, attached) => attached,
                    };
                    parsed.options.push((name, value));
                    cluster = if after.starts_with(':') { "" } else { rest };
                }
            } else {
                parsed.operands.push(arg);
            }
        }
        Ok(parsed)
    }

    /// The last value given for an option; empty for a flag.
    pub(super) fn value(&self, name: &str) -> Option<&'a str> {
        self.options.iter().rfind(|(option, _)| *option == name).map(|&(_, value)| value)
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.value(name).is_some()
    }
}
