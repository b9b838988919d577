# The Slack app for decisions. See slack.md.
display_information:
  name: Countersign
  description: Shows the actions that wait for your approval.
features:
  app_home:
    home_tab_enabled: false
    messages_tab_enabled: true
    messages_tab_read_only_enabled: true
  bot_user:
    display_name: countersign
oauth_config:
  scopes:
    bot:
      - chat:write
settings:
  interactivity:
    is_enabled: true
  socket_mode_enabled: true
  token_rotation_enabled: false
