"""Q in ppm from Figures 5 and 9 of Lester, Mastandrea, Noel and Tombs, arXiv:2205.09876.

The values are those of the authors' repository, github.com/Rupt/paper-hunting-vampires, rounded.
Each comes from about ten million events, of which a fifth were tested. Their errors reach 30 ppm
for jets, 60 for images and 120 with flavours.
"""

CITATION = "arXiv:2205.09876"
LAMBDAS = [step / 10 for step in range(11)]

FIGURE_5 = {
    ("truth-jets", "nn"): [0, 0, 0, 53, 208, 317, 384, 516, 648, 778, 849],
    ("truth-jets", "bdt"): [-11, -11, 0, 44, 159, 250, 313, 415, 546, 645, 715],
    ("truth-jets", "cnn"): [0, 0, 2, 50, 173, 268, 327, 431, 522, 612, 709],
    ("reco-jets", "nn"): [0, 0, 6, 34, 157, 273, 440, 600, 772, 942, 1063],
    ("reco-jets", "bdt"): [-9, -12, -4, 35, 112, 232, 356, 471, 641, 755, 882],
    ("reco-jets", "cnn"): [-1, 0, 3, 69, 164, 266, 399, 486, 610, 818, 863],
    ("calo-images", "cnn"): [1, 0, 42, 167, 383, 723, 1044, 1182, 1447, 1833, 2143],
}
WITH_FLAVOURS = [0, -6, 807, 2736, 5497, 8478, 10811, 12922, 14469, 15750, 16701]
