factorloom_plugin(auto)
