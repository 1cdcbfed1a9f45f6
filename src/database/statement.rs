//! Classifies SQL statements by what they do to a transaction. Only leading keywords are read.

/// The drop-in ends its own statements with this. They change no cached row.
const OWN_STATEMENT_SUFFIX: &[u8] = b"/* oxide-cache */";

/// What a statement does to its connection's transaction.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Statement {
    /// It changes no row.
    Read,
    /// It may change rows.
    Write,
    /// It starts a transaction, after committing an open one.
    Begin,
    /// It commits, and with `chain` starts the next transaction.
    Commit {
        /// `AND CHAIN`.
        chain: bool,
    },
    /// It rolls back, and with `chain` starts the next transaction.
    Rollback {
        /// `AND CHAIN`.
        chain: bool,
    },
    /// It sets the savepoint with this lowercase name.
    Savepoint(Vec<u8>),
    /// It rolls back to the savepoint with this lowercase name.
    RollbackTo(Vec<u8>),
    /// It removes the savepoint with this lowercase name.
    Release(Vec<u8>),
    /// It turns `autocommit` on or off.
    Autocommit(bool),
    /// It commits implicitly, as a change of the schema does, and may change rows.
    ImplicitCommit,
    /// It runs other statements, as a stored procedure does, so it may change rows and commit.
    Opaque,
    /// The connection is closed or reset, which rolls back.
    Disconnect,
}

/// Classifies the first statement in `sql`. Returns `None` for one of the drop-in's own.
pub fn parse_statement(sql: &[u8]) -> Option<Statement> {
    (!sql.ends_with(OWN_STATEMENT_SUFFIX)).then(|| classify(&mut Tokens(sql)))
}

/// Classifies each of the statements in `sql`, which are separated by semicolons.
pub fn parse_statements(mut sql: &[u8]) -> Vec<Statement> {
    let mut statements = Vec::new();
    while !sql.is_empty() {
        statements.push(classify(&mut Tokens(sql)));
        let mut tokens = Tokens(sql);
        tokens.by_ref().for_each(drop);
        sql = tokens.0.get(1..).unwrap_or_default();
    }
    statements
}

fn classify(tokens: &mut Tokens<'_>) -> Statement {
    let Some(first) = tokens.next() else { return Statement::Read };
    let starts_with = |keywords: &str| keywords.split(' ').any(|keyword| is_keyword(first, keyword));
    if starts_with("SELECT ( SHOW DESCRIBE DESC EXPLAIN USE DO HELP PREPARE DEALLOCATE") {
        Statement::Read
    } else if starts_with("INSERT UPDATE DELETE REPLACE") {
        Statement::Write
    } else if starts_with("BEGIN") {
        if tokens.skip_keyword("NOT") { Statement::Opaque } else { Statement::Begin }
    } else if starts_with("START") && tokens.skip_keyword("TRANSACTION") {
        Statement::Begin
    } else if starts_with("COMMIT") {
        tokens.skip_keyword("WORK");
        Statement::Commit { chain: tokens.skip_keyword("AND") && tokens.skip_keyword("CHAIN") }
    } else if starts_with("ROLLBACK") {
        tokens.skip_keyword("WORK");
        if tokens.skip_keyword("TO") {
            return Statement::RollbackTo(tokens.read_savepoint_name());
        }
        Statement::Rollback { chain: tokens.skip_keyword("AND") && tokens.skip_keyword("CHAIN") }
    } else if starts_with("SAVEPOINT") {
        Statement::Savepoint(normalize_name(tokens.next()))
    } else if starts_with("RELEASE") {
        Statement::Release(tokens.read_savepoint_name())
    } else if starts_with("XA") {
        classify_xa(tokens)
    } else if starts_with("SET") {
        classify_set(tokens)
    } else if starts_with("CREATE DROP") {
        _ = tokens.skip_keyword("OR") && tokens.skip_keyword("REPLACE");
        if tokens.skip_keyword("TEMPORARY") { Statement::Read } else { Statement::ImplicitCommit }
    } else if starts_with("ALTER RENAME TRUNCATE LOCK OPTIMIZE REPAIR CHECK FLUSH GRANT REVOKE") {
        Statement::ImplicitCommit
    } else if starts_with("CALL EXECUTE UNLOCK ANALYZE") {
        Statement::Opaque
    } else {
        Statement::Write
    }
}

fn classify_xa(tokens: &mut Tokens<'_>) -> Statement {
    if tokens.skip_keyword("START") || tokens.skip_keyword("BEGIN") {
        Statement::Begin
    } else if tokens.skip_keyword("COMMIT") {
        Statement::Commit { chain: false }
    } else if tokens.skip_keyword("ROLLBACK") {
        Statement::Rollback { chain: false }
    } else {
        Statement::Read
    }
}

/// Finds the last assignment to the session's `autocommit`.
fn classify_set(tokens: &mut Tokens<'_>) -> Statement {
    // MariaDB's `SET STATEMENT variable = value FOR statement`.
    if tokens.skip_keyword("STATEMENT") {
        tokens.find(|token| is_keyword(token, "FOR"));
        return classify(tokens);
    }
    let (mut statement, mut previous) = (Statement::Read, b"".as_slice());
    while let Some(token) = tokens.next() {
        let names = ["autocommit", "@@autocommit", "@@session.autocommit", "@@local.autocommit"];
        if names.iter().any(|name| is_keyword(token, name)) && !is_keyword(previous, "GLOBAL") {
            tokens.skip_keyword(":");
            if tokens.skip_keyword("=") {
                let value = normalize_name(tokens.next());
                statement = Statement::Autocommit(!matches!(&value[..], b"0" | b"off" | b"false"));
            }
        }
        previous = token;
    }
    statement
}

fn is_keyword(token: &[u8], keyword: &str) -> bool {
    token.eq_ignore_ascii_case(keyword.as_bytes())
}

/// `token` in lower case and without its quotes.
fn normalize_name(token: Option<&[u8]>) -> Vec<u8> {
    match token.unwrap_or_default() {
        [b'`' | b'"' | b'\'', name @ .., _] | name => name.to_ascii_lowercase(),
    }
}

/// The words, quoted strings and punctuation of one statement. It ends before a semicolon.
#[derive(Clone)]
struct Tokens<'a>(&'a [u8]);

impl Tokens<'_> {
    /// Skips the next token if it is `keyword`.
    fn skip_keyword(&mut self, keyword: &str) -> bool {
        let mut rest = self.clone();
        let matches = rest.next().is_some_and(|token| is_keyword(token, keyword));
        if matches {
            *self = rest;
        }
        matches
    }

    fn read_savepoint_name(&mut self) -> Vec<u8> {
        self.skip_keyword("SAVEPOINT");
        normalize_name(self.next())
    }

    /// Skips white space and comments. The server runs what is inside `/*! */`, so that is not skipped.
    fn skip_comments(&mut self) {
        loop {
            let text = self.0.trim_ascii_start();
            let after = |end: &[u8], from: usize| {
                let index = text[from..].windows(end.len()).position(|window| window == end);
                &text[index.map_or(text.len(), |index| from + index + end.len())..]
            };
            self.0 = match text {
                [b'/', b'*', b'!', rest @ ..] | [b'/', b'*', b'M', b'!', rest @ ..] => {
                    &rest[rest.iter().take_while(|byte| byte.is_ascii_digit()).count()..]
                }
                [b'*', b'/', rest @ ..] => rest,
                [b'/', b'*', ..] => after(b"*/", 2),
                [b'#', ..] | [b'-', b'-', ..=b' ', ..] => after(b"\n", 1),
                _ => return self.0 = text,
            };
        }
    }
}

impl<'a> Iterator for Tokens<'a> {
    type Item = &'a [u8];

    fn next(&mut self) -> Option<&'a [u8]> {
        self.skip_comments();
        let is_word = |byte: &&u8| byte.is_ascii_alphanumeric() || b"_$@.".contains(byte) || !byte.is_ascii();
        let length = match *self.0.first()? {
            b';' => return None,
            quote @ (b'\'' | b'"' | b'`') => {
                let mut index = 1;
                while let Some(&byte) = self.0.get(index).filter(|&&byte| byte != quote) {
                    index += if byte == b'\\' && quote != b'`' { 2 } else { 1 };
                }
                self.0.len().min(index + 1)
            }
            _ => self.0.iter().take_while(is_word).count().max(1),
        };
        self.0.split_off(..length)
    }
}
