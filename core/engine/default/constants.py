"""The default engine's tunable constants. Those that are compiled into a kernel stay beside it.

One configuration serves all data. After a change here, raise `presets.REVISION`.
"""

# What is sampled from each labelled view. A fit draws on many views, so a few thousand from each are enough.
VIEW_SAMPLES = {"pixels": 3072, "margins": 2048, "rest": 2048}
MARGIN_WIDTH = 1.5  # in tokens: how far from a stroke a pixel still shares context with it
SPARSE = 0.7  # a view with at least this share unlabelled has strokes; in a mask, unlabelled means no class at all

# As the labelled patches grow, training takes more pixels and longer, and the classifier comes to outweigh the votes.
PATCHES = (1000, 10_000, 40_000, 600_000)
SAMPLES = (12_000, 20_000, 32_000, 60_000)
STEPS = (300, 500, 700, 1500)
VOTE_WEIGHT = (0.62, 0.5, 0.35, 0.2)
SHARPNESS = (1.0, 1.25, 1.36, 1.36)  # the inverse temperature that calibrates the probabilities
CLASSIC_VOTES = 0.3  # times VOTE_WEIGHT: neighbours among classic descriptors are far less reliable

# Class weights.
PRIOR = 0.85  # a class counts by its area to this power: nearly its true prior, with a little help for rare ones
STROKE_EXTENT = 100  # a stroke stands for so many times its area, or a class with only strokes would drown among masks
THIN = (2, 4)  # margin area over labelled area, between the mask of a small thing and a stroke

# Exemplars.
EXEMPLARS = 4500  # bounds the cost of the search
EMBEDDING_WIDTH, SEARCH_WIDTH = 256, 128  # the search needs only the leading dimensions
SHRINKAGE = 1.5  # times its mean is added to the within-class scatter, which few patches estimate poorly
NEIGHBOURS, TEMPERATURE = 24, 0.07  # of the vote's softmax over cosines; further neighbours would weigh nothing
POOLING_TEMPERATURE = 0.13  # softer, so that a whole object shares its patches' votes

# The classifier.
TOKEN_GAIN, FILTER_GAIN = 8.0, 0.3  # the scale of each kind of input, which balances context against local detail
TOKEN_NOISE, FINE_NOISE = 0.7, 0.3  # input noise as a share of that scale: few labels overfit without it
GAIN_SHARE, GAINS = 0.4, (0.25, 1.5)  # so many samples are dimmed or brightened; the rest keep brightness counting
LABEL_SMOOTHING = 0.1  # bounds the logits, so that the votes keep a say
ENSEMBLE = 2  # networks trained side by side and averaged, one for each core of a small machine

# The unaries are the weighted sum of three log probabilities.
JOINT_WEIGHT, FINE_WEIGHT = 0.65, 0.35
FINE_FLOOR, VOTE_FLOOR = 0.2, 0.02  # added to probabilities, so that neither term alone can rule a class out
# Where looks alone tell the classes apart, they may overrule the context: the fine network's weight and floor move to
# DECISIVE as its error rate falls between FINE_ERRORS.
DECISIVE, FINE_ERRORS = (1.0, 0.02), (0.002, 0.008)
CONTEXT_WEIGHT = 0.2  # of the hierarchy's prior, when that setting is on
UNTAUGHT = -4  # the unary of a class that a model has not met: about that of one it is sure is not there

# Pseudo-labels around strokes.
PSEUDO_SAMPLES = {"margins": 3500, "rest": 7000}
PSEUDO_VIEWS = 24  # that these are drawn from; with more, each would have too few to show where its outlines lie
PSEUDO_WEIGHT, MARGIN_WEIGHT = 2.0, 0.5  # of the refined and of the first pseudo-labels, with the strokes' as 1
EDGE_SAMPLING = 10  # a pixel on a strong edge is sampled up to this much more often, as outlines are what strokes lack
WORTH_PSEUDO_LABELS = 0.2  # the least share of the training that strokes need, for the rest of their images to join
MARGIN_BANDS = (0.25, 0.5, 0.8, 1.2)  # in tokens from the stroke, finest where a thin thing would end
IN_PATCH = 0.6  # in tokens: margins this close share the stroke's patch

# Moving the pseudo-labels' outlines to where the colours change.
OUTLINE_ROUNDS = 7  # of expectation and maximisation; a halo three times an object's area takes about six to go
OUTLINE_DOUBT = 0.9  # in tokens: how far off an outline is expected to be
COLOUR_REACH = 2.0  # in tokens: the neighbourhood in which a class has one mean colour
STROKE_COLOUR = 0.5  # the weight of the strokes' own colour in that mean, which anchors it while halos are thick
DEPTH_BANDS = (0.6, 0.8, 0.95)  # shares of a sample's surroundings with its own label; each has its own error rate
MOST_EVIDENCE = 3.0  # in natural logs, from colour: it alone can't move a sample where the first fit is seldom wrong

# Labels that were finished before a class existed.
HOST_SHARE = 0.2  # of a new class's pixels must be nearest to an old class, for that to be taken to hold some
LATE_COLOUR = 0.2  # the variance given to a pixel's colours, with its token's as 1
LATE_SURE = 0.2  # of the distance between the two means: so far past the middle, a pixel is a pseudo-label of the class
LATE_ROUNDS = 4  # of finding both means again; they hardly move after that

# Familiarity. Distances are one less the cosine.
FAMILIAR_TOKENS, FAMILIAR_VIEWS = 3000, 150  # bound the cost of the search
UNUSUAL = 1.6  # times the distance between taught images; others of their kind stay under it, and other kinds don't
FAMILIAR_LIMITS = (0.25, 0.52)  # nearer is always familiar, as when frames repeat; further is another kind of thing
CLASSIC_LIMITS = (0.75, 3.0)  # the same for classic descriptors, in half their mean square difference
REGION_LIMITS = (0.22, 0.45)  # the same for the mean token of a class in an image, which tells sheep from cows
UNFAMILIAR_SHARE = 0.08  # of an image must be too far, for the image to be marked
DOUBT = ((0.9, 1.15), (1.0, 0.1))  # as novelty rises between the first two, the sharpness falls between the others

# Edge-aware smoothing.
SMOOTHING_REACH = 3.0  # in tokens, where the image is flat
EDGE_STOP = 0.3  # what a step of the image's mean contrast takes from the reach, as a natural log
GRAIN = (0.3, 1.0)  # label changes per token's length, over which smoothing fades out so that thin things survive

# The solver (Eq. 4 of Yang et al.).
CANDIDATES, ITERATIONS = 12, 5  # it starts from the unaries, so it is close after a few steps
ETA = 4.0  # what a candidate costs for each unit of cosine distance
SPREAD = 1.0  # of the square on the coefficients, which makes equally good exemplars share a patch
SOLVER_WEIGHT, SOLVER_FLOOR = 0.25, 0.02  # small, so that a pixel's own unary can still split a superpixel

# How a view's own labels spread within it.
OWN_WEIGHT = 3.0  # added to the unary in a superpixel that holds a label: enough to overturn most mistakes
PATH_COSTS = (0.15, 0.5, 3)  # for a token's length, the mean colour contrast, and a unit of cosine distance
COLOUR_WIDTH, ALIKE = (
    1.0,
    1.5,
)  # in mean contrasts; colours as common in the labels as 1/ALIKE of the median count fully
PATH_REACH = 1.6  # the cost of a path over which a label fades to 1/e
SIMILAR = (0.5, 0.9)  # the cosines between which a patch goes from unlike a labelled one to alike
MOST_COMPARED = 400  # labelled patches, which keeps a stroke's first result quick
FEW_PATCHES = 150  # a view with this many labelled patches follows the refitted model everywhere
