// Saving a search's marks as a word, which is the one thing that the page writes to the index.

import { examplesOf, saveWord } from "../shared/api.js";
import { make } from "../shared/dom.js";
import { searchFor } from "../shared/navigation.js";
import { ask, toast } from "../shared/prompts.js";
import { status } from "../shared/status.js";
import { quoted } from "../shared/text.js";

const PURPOSE = "Name what the right photos show. The word then works in any search of this index.";

/** Asks for a name, saves the word and searches for it. Resolves to whether it was saved. */
export async function saveAsWord(view) {
  const hindrance =
    status.read_only ?? (!examplesOf(view).like.length && "Mark at least one photo as right first.");
  if (hindrance) {
    toast(hindrance);
    return false;
  }
  const field = make("input", {
    ariaLabel: "Word",
    placeholder: "biscuit tin",
    required: true,
    autocapitalize: "off",
  });
  let refusal;
  while (await ask("Save as a word", [make("p.quiet", {}, PURPOSE), field, refusal], { save: "Save" })) {
    try {
      const word = await saveWithConsent(field.value, view, {});
      if (!word) continue;
      searchFor({ q: word.name });
      toast(`Saved ${quoted(word.name)}. Use it in any search.`);
      return true;
    } catch (error) {
      refusal = make("p.warning", { role: "alert" }, error.message);
    }
  }
  return false;
}

/** Saves a word, but asks before it changes what a word means. Resolves to undefined if the user declines. */
async function saveWithConsent(name, view, consent) {
  try {
    return await saveWord(name, view, consent);
  } catch (error) {
    const word = quoted(name.trim());
    if (error.code === "word_exists") {
      const text = make("p.quiet", {}, "Add these marks to its examples, or replace its examples with them.");
      const existing = await ask(`${word} is saved already`, text, {
        add: "Add to it",
        replace: "Replace it",
      });
      return existing ? saveWithConsent(name, view, { ...consent, existing }) : undefined;
    }
    if (error.code === "word_is_english") {
      const text = make("p.quiet", {}, "Saving it changes what it means in every search of this index.");
      const redefine = await ask(`${word} is an English word`, text, { yes: "Change its meaning" });
      return redefine ? saveWithConsent(name, view, { ...consent, redefine: true }) : undefined;
    }
    throw error;
  }
}
