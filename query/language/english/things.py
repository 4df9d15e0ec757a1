"""The common nouns by which a thing in a photo may be named to a user.

The detector's own list also holds colours, pronouns, body parts, garments and stuff such as sky. Those help
to choose regions, and make absurd names for them.
"""

from deixis.query.language.english.lexicon import word_set

THINGS = word_set("""
    person

    alligator antelope bear bee beetle bird bison bull butterfly camel cat cheetah chicken chimpanzee cow crab
    crocodile deer dinosaur dog dolphin donkey dragonfly duck eagle elephant fish flamingo fox frog giraffe
    goat gorilla hamster hedgehog heron hippopotamus horse jellyfish kangaroo koala leopard lion lizard
    lobster monkey moose octopus ostrich otter owl panda parrot peacock pelican penguin pig pigeon rabbit
    raccoon rhinoceros seagull shark sheep snail snake spider squirrel starfish swan tiger turtle whale wolf
    zebra

    airplane ambulance bicycle boat bulldozer bus canoe car carriage cart excavator ferry firetruck forklift
    helicopter kayak motorcycle raft rickshaw rocket sailboat scooter ship sled stroller taxi tractor trailer
    train tram truck van wheelbarrow wheelchair

    barn bench billboard bridge building carousel castle church fence fountain gate gravestone house hut
    hydrant ladder lighthouse mailbox monument mosque mountain pier pyramid sculpture sign skyscraper
    staircase statue temple tent tower waterfall windmill

    bouquet cactus flower mushroom plant sunflower tree tulip

    armchair bathtub bed bookcase cabinet candle chair chandelier clock couch crib curtain desk dishwasher
    door dresser fireplace hammock lamp lantern microwave mirror oven painting pillow poster radiator
    refrigerator rug shelf sink stool stove table toaster toilet towel vase wardrobe whiteboard window

    apple avocado bagel banana bread broccoli burger cabbage cake carrot cheese cookie croissant cucumber
    cupcake doughnut egg hotdog lemon muffin onion pancake pear pie pineapple pizza potato pumpkin salad
    sandwich sausage steak strawberry sushi tomato waffle watermelon

    barrel basket blender bottle bowl box bucket cup fork jar jug kettle knife mug pan plate pot spoon teapot
    tray wineglass

    accordion banjo cello drum flute guitar harp piano saxophone trombone trumpet violin

    calculator camera cellphone headphones keyboard laptop microphone microscope monitor mouse printer remote
    speaker telephone telescope television typewriter

    ball balloon bat frisbee kite paddle parachute racket skateboard skis snowboard snowman surfboard
    trampoline treadmill

    backpack book broom cage doll flag hammer handbag hat helmet magazine map newspaper robot scissors shovel
    suitcase sword toothbrush toy trophy umbrella wrench
""") | {"traffic light", "trash can"}
