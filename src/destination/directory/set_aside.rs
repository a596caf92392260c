//! Sources that some run has set aside, and that no ledger's recovery has dealt with.

use std::collections::HashSet;
use std::time::Duration;

use super::options::Scope;
use crate::destination::commit::{NestedLedgers, aborted_swaps};
use crate::ledger::{Entry, Ledger, Purpose};
use crate::run::Account;
use crate::storage::Location;
use crate::{Error, ErrorKind, Result, names};

/// How often, and how far apart, we look whether a live run has finished with its claims.
const LOOKS: u32 = 20;
const PAUSE: Duration = Duration::from_millis(100);

/// Recovers the ledgers below the root that may have set them aside: those of the directories
/// that mirror theirs.
pub fn recover_owners(scope: Scope, ledgers: &mut NestedLedgers) -> Result<()> {
    let dirs: HashSet<_> = scope
        .listing
        .claims
        .iter()
        .map(|claim| claim.parent().uri())
        .collect();
    for dir in scope.listing.dirs.iter().take_while(|_| !dirs.is_empty()) {
        if dirs.contains(&dir.location.uri()) {
            ledgers.recover_above(&scope.options.root.join(&dir.relative))?;
        }
    }
    Ok(())
}

/// Puts back those whose swap is known not to have been made, or whose output is said to be lost.
/// True if there were any.
pub fn put_back(scope: Scope, ledgers: &NestedLedgers) -> Result<bool> {
    if scope.listing.claims.is_empty() {
        return Ok(false);
    }
    let aborted = ledgers
        .all()
        .filter_map(|ledger| aborted_swaps(ledger).ok());
    let (mut void, mut any): (HashSet<_>, _) = (aborted.flatten().collect(), false);
    for ledger in ledgers.all().filter(|_| scope.options.repacks_missing) {
        void.extend(unconfirmed_outputs(ledger).unwrap_or_default());
    }
    for claim in &scope.listing.claims {
        let Some((id, name)) = names::parse_claim(names::split(&claim.path).1) else {
            continue;
        };
        let dir = claim.parent();
        if void.contains(id) || is_abandoned(scope, &dir, id)? {
            match claim.move_to_free_name(&dir, name, "") {
                Err(error) if error.is(ErrorKind::NotFound) || error.is(ErrorKind::Denied) => {}
                moved => any |= moved.and_then(|_| dir.sync()).map(|()| true)?,
            }
        }
    }
    Ok(any)
}

fn unconfirmed_outputs(ledger: &Ledger) -> Result<Vec<String>> {
    let mut ids = Vec::new();
    ledger.read(None, &mut |entry| {
        if let Entry::Output(output) = entry {
            ids.extend((output.purpose == Purpose::Unconfirmed).then(|| output.id.clone()));
        }
        Ok(())
    })?;
    Ok(ids)
}

/// Whether the swap's output still lies hidden in `dir`, with no intent left to publish it.
fn is_abandoned(scope: Scope, dir: &Location, id: &str) -> Result<bool> {
    let Some(root) = names::owner_above(&dir.path, id) else {
        return Ok(false);
    };
    let owner = Ledger::find(scope.stores, &dir.at(root))?;
    let has_intent = owner.map_or(Ok(false), |ledger| ledger.is_interrupted())?;
    Ok(!has_intent && dir.join(names::staged(id)).exists()?)
}

/// Fails those that are still set aside: their rows may be in no visible file.
pub fn report(scope: Scope, account: &mut Account) -> Result<()> {
    let mut claims = scope.listing.claims.clone();
    for _ in 0..LOOKS {
        claims.retain(|claim| claim.exists().unwrap_or(true));
        if !claims.iter().any(is_recent) {
            break;
        }
        scope.control.pause(PAUSE)?;
    }
    let cause = "it is a source that another run has set aside; if that run is gone, repeat its \
                 command; if it is still here then, remove it if an output has its rows, and give \
                 --repack-missing if that output is lost";
    account.strays.extend(
        claims
            .into_iter()
            .map(|claim| (claim, Error::refused(cause))),
    );
    Ok(())
}

/// Whether a claim's output was begun within the last ten minutes.
fn is_recent(claim: &Location) -> bool {
    let began =
        names::parse_claim(names::split(&claim.path).1).and_then(|(id, _)| names::time_of(id));
    began.is_some_and(|began| jiff::Timestamp::now().as_second() - began / 1_000_000_000 < 600)
}
