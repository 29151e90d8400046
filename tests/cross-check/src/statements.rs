//! Which lines form one statement. nvcc places an access at its statement's start, and clang at its
//! expression.

/// For each line, the first line of its statement.
pub(crate) struct Statements(Vec<u32>);

impl Statements {
    pub(crate) fn of(text: &str) -> Self {
        let (mut firsts, mut first) = (vec![0], 1);
        let (mut depth, mut last, mut in_comment) = (0, ';', false);
        for (line, number) in text.lines().zip(1..) {
            let code = without_comments(line, &mut in_comment);
            let code = if code.trim_start().starts_with('#') { "" } else { code.trim() };
            // A word after `if (...)` or `else` starts a statement, and after an operator it does not.
            let follows_head = (last == ')' || last.is_alphanumeric())
                && code.starts_with(|c: char| c.is_alphabetic() || "_{".contains(c));
            if depth <= 0 && (";{}".contains(last) || follows_head) {
                (first, depth) = (number, 0);
            }
            firsts.push(first);
            depth += code.matches(['(', '[']).count() as i32;
            depth -= code.matches([')', ']']).count() as i32;
            last = code.chars().next_back().unwrap_or(last);
        }
        Self(firsts)
    }

    pub(crate) fn first_line(&self, line: u32) -> u32 {
        self.0.get(line as usize).copied().unwrap_or(line)
    }
}

/// Also without the insides of strings and characters.
fn without_comments(line: &str, in_comment: &mut bool) -> String {
    let (mut code, mut quote, mut rest) = (String::new(), None, line.chars().peekable());
    while let Some(c) = rest.next() {
        match c {
            _ if *in_comment => *in_comment = !(c == '*' && rest.next_if_eq(&'/').is_some()),
            '\\' => drop(rest.next()),
            _ if quote.is_some() => quote = quote.filter(|&quote| quote != c),
            '"' | '\'' => quote = Some(c),
            '/' if rest.peek() == Some(&'/') => break,
            '/' if rest.next_if_eq(&'*').is_some() => *in_comment = true,
            _ => code.push(c),
        }
    }
    code
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_continued_lines_are_joined() {
        let text = "if (i < n) // (\n a[i] =\n b[i]\n + f(x,\n y);\nelse\n puts(\"(\"); /* (\n*/ c = 1;\nd = 2;";
        assert_eq!(Statements::of(text).0[1..], [1, 2, 2, 2, 2, 6, 7, 8, 9]);
    }
}
