# ---- People ----

# The key that each of one participant's trials called for, the key that was pressed, and the first
# one's share of their trials. Without the right answers, they follow from the responses and marks.
trial_keys <- function(d) {
  wrong <- holds(d$correct == 0)
  wanted <- d$answer
  if (sum(!is.na(d$answer)) < sum(!is.na(d$response))) wanted <- ifelse(wrong, NA, d$response)
  used <- unique(na.omit(wanted))
  other <- function(key) if (length(used) == 2) rev(used)[match(key, used)] else rep(NA, nrow(d))
  or_else <- function(key, fallback) ifelse(is.na(key), fallback, key)
  known <- !is.na(wanted)
  of_word <- wanted[known][match(d$item, d$item[known])]
  wanted <- ifelse(wrong, or_else(wanted, or_else(other(d$response), of_word)), wanted)
  pressed <- ifelse(wrong, or_else(other(wanted), d$response), wanted)
  pressed[holds(d$unanswered == 1)] <- NA
  shares <- vapply(used, function(key) mean(wanted == key, na.rm = TRUE), 0)
  data.frame(wanted, pressed, chance = unname(shares)[match(wanted, used)])
}

# What came just before each trial in its episode. Trials that are excluded later still count.
with_preceding <- function(d, choice) {
  keys <- unsplit(lapply(split(d, d$agent), function(own) {
    `rownames<-`(trial_keys(own), rownames(own))
  }), d$agent)
  missed <- choice & (holds(d$correct == 0) | holds(d$unanswered == 1))
  paused_at <- ifelse(holds(d$lost_focus == 1) | holds(d$resumed == 1), d$position, -Inf)
  d$since_pause <- d$position - ave(paused_at, paste(d$agent, d$episode), FUN = cummax)
  place <- function(back) paste(d$agent, d$episode, d$position - back)
  for (back in seq_len(rules$keys_back)) {
    earlier <- match(place(back), place(0))
    d[[paste0("same_key", back)]] <- (keys$wanted == keys$pressed[earlier]) - keys$chance
    d[[paste0("same_word", back)]] <- holds(d$item == d$item[earlier])
    if (back == 1) {
      d$after_error <- as.numeric(missed[earlier])
      d$last_exposure <- d$exposure[earlier]
    }
  }
  d
}

# Where the earlier trial showed this very word, the mean of all such trials at that exposure stands
# in for the participant's own answer, which priming changes. For log-odds, it is a weighted mean.
without_own_word <- function(d, name, back) {
  x <- d[[name]]
  own <- d[[paste0("same_word", back)]]
  for (exposure in unique(d$exposure[own])) {
    alike <- own & d$exposure == exposure
    x[alike] <- weighted.mean(x[alike], d$weight[alike], na.rm = TRUE)
  }
  ifelse(is.na(x), 0, x)
}

# Every covariate for the preceding trials. A fit's formula says which of them it has.
preceding_covariates <- function(d) {
  table <- data.frame(after_error = without_own_word(d, "after_error", 1))
  table$after_break <- as.numeric(d$position == 1)
  for (n in rules$pause_spans) table[[paste0("after_pause", n)]] <- as.numeric(d$since_pause <= n)
  for (n in 2:rules$last_exposure) {
    last <- pmin(d$last_exposure, rules$last_exposure)
    table[[paste0("after_exposure", n)]] <- as.numeric(holds(last == n))
  }
  for (back in seq_len(rules$keys_back)) {
    table[[paste0("same_key", back)]] <- without_own_word(d, paste0("same_key", back), back)
  }
  for (size in 2:rules$near_keys) {
    for (backs in combn(rules$near_keys, size, simplify = FALSE)) {
      product <- Reduce(`*`, table[paste0("same_key", backs)])
      table[[paste0("same_key", paste(backs, collapse = "_"))]] <- product
    }
  }
  table
}

after_exclusions <- function(d, choice) {
  d <- d[d$role != "practice", ]
  d <- d[order(d$agent, d$episode, d$position), ]
  d$list_position <- ave(d$position, d$agent, FUN = seq_along)
  d <- with_preceding(d, choice)
  out <- holds(d$unanswered == 1) | holds(d$interrupted == 1)
  again <- d$role == "target" & holds(d$exposure > 1) & !holds(d$interrupted == 1)
  for (name in c("lag", "exposure")[d$schedule[1] == "imported"]) {
    counts <- table(d[[name]][again])
    usual <- counts[counts >= rules$stray_share * max(counts)]
    if (length(usual) <= rules$most_lag_levels && sum(usual) >= (1 - rules$stray_share) * sum(again)) {
      out <- out | (again & !(d[[name]] %in% names(usual)))
    }
  }
  out <- out | sub("^'", "", d$agent) %in% rules$participants
  out <- out | (rules$unfinished & holds(d$completed == 0))
  for (flag in rules$flags) out <- out | holds(d[[flag]] > 0)
  if (choice) {
    answered <- ifelse(holds(d$unanswered == 1), NA, d$correct)
    accuracy <- ave(as.numeric(answered), d$agent, FUN = function(x) mean(x, na.rm = TRUE))
    out <- out | holds(accuracy < rules$min_accuracy)
    out <- out | holds(d$rt_ms < rules$min_rt_ms) | holds(d$rt_ms > rules$max_rt_ms)
  } else {
    d[holds(d$rt_ms > rules$max_typing_ms), c("rt_ms", "first_key_ms")] <- NA
  }
  d[!out, ]
}

with_spline <- function(d, name, x, knots) {
  inner <- quantile(x, seq_len(knots) / (knots + 1))
  basis <- splines::splineDesign(c(rep(min(x), 4), inner, rep(max(x) + 1e-9, 4)), x, 4)[, -1]
  d[paste0(name, seq_len(ncol(basis)))] <- as.data.frame(basis)
  d
}

# Weights for the mean over the levels, and for the least-squares slope through them.
level_weights <- function(name, levels) {
  centred <- levels - mean(levels)
  named <- function(weights) setNames(weights, paste0(name, levels))[-1]
  list(mean = named(rep(1 / length(levels), length(levels))), slope = named(centred / sum(centred^2)))
}

people <- function(spec) {
  d <- sources[[spec$agent_kind]]
  d <- after_exclusions(d[d$task == spec$task & d$schedule == spec$schedule, ], spec$choice == 1)
  d <- d[d$role == "target" & !is.na(d[[spec$column]]) & !(spec$correct_only & holds(d$correct == 0)), ]
  again <- d$exposure > 1
  exposures <- sort(unique(d$exposure[again]))
  lags <- sort(unique(d$lag[again]))
  straight <- length(lags) > rules$most_lag_levels

  table <- data.frame(participant = d$agent, word = d$item, again = as.numeric(again))
  if (spec$binary) table$again <- table$again - mean(table$again)
  d$weight <- if (spec$binary) (d[[spec$column]] - mean(d[[spec$column]]))^2 else 1
  table <- cbind(table, preceding_covariates(d))
  table[[spec$measure]] <- d[[spec$column]]
  table <- with_spline(table, "position", log(d$position), 2)
  table <- with_spline(table, "list_position", d$list_position, 1)
  for (each in exposures[-1]) table[[paste0("exposure", each)]] <- as.numeric(d$exposure == each)
  for (each in lags[-1]) table[[paste0("lag", each)]] <- as.numeric(again & d$lag == each)
  table$lag <- ifelse(again, d$lag - mean(if (straight) d$lag[again] else lags), 0)
  table$exposure <- ifelse(again, d$exposure - mean(exposures), 0)
  table$warm_up <- log(d$position) - mean(log(d$position))
  table$practice <- log(d$list_position) - mean(log(d$list_position))

  formula <- gsub("\\brepeat\\b", "again", spec$formula)  # R keeps that word for itself.
  model <- if (spec$binary) {
    control <- do.call(glmerControl, c(tight, tolPwrss = 1e-12, calc.derivs = TRUE))
    suppressMessages(glmer(as.formula(formula), table, binomial, control = control))
  } else {
    linear(formula, table)
  }
  by_exposure <- level_weights("exposure", exposures)
  by_lag <- if (straight) list(slope = c(lag = 1)) else level_weights("lag", lags)
  contrasts <- list(
    "mean priming" = c(again = 1, by_exposure$mean, by_lag$mean),
    "exposure slope" = by_exposure$slope,
    "lag slope" = by_lag$slope
  )
  tested(model, lapply(Filter(length, contrasts), `*`, spec$sign))
}

# ---- Models ----

cells <- function(d, column, estimand) {
  d$score <- d[[column]]
  repeats <- d[d$role == "target" & holds(d$exposure > 1), ]
  repeats$word <- repeats$item
  key <- function(rows, last) paste(rows$list, rows$episode, rows[[last]])
  if (estimand == "raw") {
    firsts <- d[d$role == "target" & holds(d$exposure == 1), ]
    baseline <- firsts$score[match(key(repeats, "item"), key(firsts, "item"))]
  } else if (estimand == "isolated") {
    baseline <- repeats[[paste0(column, "_isolated")]]
  } else {
    controls <- d[d$role == "control", ]
    controls <- controls[match(key(repeats, "position"), key(controls, "position")), ]
    baseline <- controls$score
    # Items that are one another's controls form a cycle, which stands in for the word.
    links <- unique(cbind(repeats$item, controls$item))
    cycle <- setNames(unique(c(links)), unique(c(links)))
    for (i in seq_len(nrow(links))) cycle[cycle %in% cycle[links[i, ]]] <- min(cycle[links[i, ]])
    repeats$word <- cycle[repeats$item]
  }
  repeats$priming <- repeats$score - baseline
  aggregate(priming ~ word + lag + exposure, repeats, mean)
}

centred <- function(d) {
  transform(d, lag = lag - mean(unique(lag)), exposure = exposure - mean(unique(exposure)), cycle = word)
}

one_model <- function(spec) {
  table <- centred(cells(sources$model[sources$model$run == spec$run, ], spec$column, spec$estimand))
  model <- linear(spec$formula, transform(table, priming = spec$sign * priming))
  terms <- c("mean priming" = "(Intercept)", "exposure slope" = "exposure", "lag slope" = "lag")
  tested(model, lapply(terms[terms %in% names(fixef(model))], setNames, object = 1))
}

omnibus <- function(spec, fits) {
  runs <- lapply(strsplit(spec$runs, " ")[[1]], function(run) sources$model[sources$model$run == run, ])
  shared <- Reduce(intersect, lapply(runs, function(d) paste(d$list, d$episode)))
  measure <- fits[fits$run %in% runs[[1]]$run[1], ][1, ]
  table <- do.call(rbind, lapply(runs, function(d) {
    own <- cells(d[paste(d$list, d$episode) %in% shared, ], measure$column, spec$estimand)
    own$priming <- measure$sign * own$priming
    cbind(own, model = d$run[1], type = ifelse(d$agent_kind[1] == "instruct", 0.5, -0.5))
  }))
  model <- linear(spec$formula, centred(table))
  terms <- names(fixef(model))
  tested(model, lapply(setNames(terms, terms), setNames, object = 1))
}

# ---- Tests ----

# Recent releases of lme4 skip the Hessian of a singular logistic fit, which moves its errors.
covariance_of <- function(model) {
  if (isLMM(model) || !is.null(model@optinfo$derivs)) return(vcov(model))
  theta <- getME(model, "theta")
  hessian <- optimHess(c(theta, fixef(model)), getME(model, "devfun"))
  solve(hessian / 2)[-seq_along(theta), -seq_along(theta)]
}

tested <- function(model, contrasts) {
  covariance <- covariance_of(model)
  do.call(rbind, lapply(names(contrasts), function(effect) {
    weights <- fixef(model) * 0
    weights[names(contrasts[[effect]])] <- contrasts[[effect]]
    data.frame(
      effect = effect,
      estimate = sum(weights * fixef(model)),
      se = sqrt(as.numeric(weights %*% covariance %*% weights)),
      df = if (isLMM(model)) contest1D(model, weights)$df else Inf
    )
  }))
}

fits <- read(report, "fits.csv")
labels <- c("agent", "task", "layout", "history", "measure", "estimand")
results <- lapply(split(fits, seq_len(nrow(fits))), function(spec) {
  message(paste(unlist(spec[labels]), collapse = ", "))
  found <- if (spec$agent_kind %in% names(kinds)) people(spec) else one_model(spec)
  cbind(spec[labels], found, row.names = NULL)
})
types <- read(report, "omnibus.csv")
types <- types[types$term %in% "type" & types$fit != "ranks", ]
types <- types[sub(" .*", "", types$runs) %in% fits$run, ]  # Least-squares runs have no formula.
for (i in seq_len(NROW(types))) {
  spec <- transform(types[i, ], agent = paste("omnibus:", fit), measure = NA)
  results <- c(results, list(cbind(spec[labels], omnibus(spec, fits), row.names = NULL)))
}
