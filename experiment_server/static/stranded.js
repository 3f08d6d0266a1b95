// The server does not know this session here, but the browser may still hold its answers.

import { offerFile, participant } from "./rescue.js";
import { storedAnswers } from "./storage.js";

offerFile(document.querySelector(".offer"), { answers: storedAnswers(participant) }, true);
